// Options in, calls out, exit status.
#include <fcntl.h>
#include <locale.h>

#include "host/cli/actions.h"
#include "host/cli/job.h"

void mem_exhausted(void)
{
	terminal_restore();
	fputs("sonde: out of memory; free some, then run 'sonde finalize' on the result, whose raw "
	      "data is safe\n",
	      stderr);
	_exit(EXIT_FAILED);
}

// Otherwise the first files that sonde opens would become its stdin or stdout.
static void standard_descriptors_fill(void)
{
	int fd;
	while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
		;
	fd_release(&fd);
}

static struct err *dispatch(struct invocation *invocation)
{
	static struct err *(*const handlers[ACTION_COUNT])(struct invocation *) = {
		[ACTION_COLLECT] = action_collect,
		[ACTION_REPORT] = action_report,
		[ACTION_EXPORT] = action_export,
		[ACTION_FINALIZE] = action_finalize,
		[ACTION_COMMAND] = action_command,
		[ACTION_CLEAN] = action_clean,
		[ACTION_DIFF] = action_diff,
		[ACTION_IMPORT] = action_import,
		[ACTION_SELF_CHECK] = action_self_check,
		[ACTION_CONTEXT_VALUES] = action_context_values,
		[ACTION_HELP] = action_help,
		[ACTION_VERSION] = action_version,
	};
	const struct arguments *arguments = invocation->arguments;
	VEC_EACH(note, &arguments->notes)
		console_note(invocation->console, "%s", *note);
	if (arguments->asks_choices)
		choices_print(arguments);
	else
		TRY(handlers[arguments->action](invocation));
	// A reader that has seen enough, like `head`, is no failure.
	if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE)
		return err_os(errno, "write to stdout");
	return NULL;
}

int main(int argc, char **argv)
{
	struct signal_state signals = signal_state_read();
	standard_descriptors_fill();
	setlocale(LC_CTYPE, ""); // only that: numbers keep their decimal point
	SCOPED(arguments_deinit) struct arguments arguments;
	SCOPED(err_release)
	struct err *err = arguments_parse(&arguments, argc ? (size_t)argc - 1 : 0, argv + 1);
	struct terminal terminal;
	terminal_init(&terminal, argument(&arguments, OPT_QUIET) || job_mutes_notes(&arguments));
	struct invocation invocation = { &arguments, &terminal, &terminal.console, EXIT_DONE,
					 signals };
	if (!err)
		err = dispatch(&invocation);
	if (err)
		job_error_tell(&invocation, err);
	return invocation_status(&invocation, err);
}
