#include "host/cli/trial.h"

#include "host/base/text.h"
#include "host/cli/collect.h"
#include "host/cli/interrupts.h"
#include "host/cli/viewing.h"
#include "proto/workload.h"

#define DURATION_LIMIT_S "120" // for a workload that starves
#define LOGGED_ROWS 20

// Notes go to the log, and the status line says which analysis it is about.
struct log_console {
	struct console console; // first, so that its callbacks can find the rest
	const struct trial *trial;
};

void log_line(FILE *log, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	SCOPED_FREE char *text = str_vformat(format, args);
	va_end(args);
	SCOPED_FREE char *safe = text_safe(text);
	fprintf(log, "%s\n", safe);
	fflush(log);
}

static void note_log(struct console *console, const char *text)
{
	log_line(((struct log_console *)console)->trial->log, "sonde: %s", text);
}

static void status_pass(struct console *console, const char *text)
{
	const struct trial *trial = ((struct log_console *)console)->trial;
	console_status(trial->invocation->console, "trying %s%s%s", trial->analysis->name,
		       text ? ": " : "", text ? text : "");
}

static struct err *arguments_make(const struct trial *trial, struct arguments *arguments)
{
	static const enum option passed_on[] = {
		OPT_TARGET_SYSTEM, OPT_SSH_CONFIG,	   OPT_IDENTITY,       OPT_SUDO,
		OPT_AGENT,	   OPT_TARGET_INSTALL_DIR, OPT_TARGET_TMP_DIR,
	};
	SCOPED(str_vec_deinit) struct str_vec words = { 0 };
	str_vec_add(&words, "collect");
	str_vec_add(&words, trial->analysis->name);
	if (trial->analysis->check.knob)
		VEC_PUSH(&words, str_format("-knob=%s", trial->analysis->check.knob));
	ARRAY_EACH(option, passed_on)
		VEC_EACH(value, &trial->invocation->arguments->values[*option])
			VEC_PUSH(&words, str_format("-%s%s%s", option_table[*option].name,
						    *option == OPT_SUDO ? "" : "=", *value));
	VEC_PUSH(&words, str_format("-result-dir=%s", trial->result_dir));
	str_vec_split(&words,
		      "-duration=" DURATION_LIMIT_S " -linger=60 -finalization-mode=deferred --",
		      " ");
	VEC_PUSH(&words, pb_to_text(trial->connection->agent_path));
	str_vec_add(&words, WORKLOAD_ARGUMENT);

	SCOPED_BUF struct buf line = { 0 };
	VEC_EACH(word, &words) {
		buf_put_text(&line, " ");
		text_put_shell_word(&line, *word);
	}
	log_line(trial->log, "$ sonde%s", buf_text(&line));
	return arguments_parse(arguments, words.len, words.at);
}

static struct err *reports_log(const struct trial *trial, struct viewing *viewing)
{
	viewing->request.output = (struct output){ .file = trial->log, .format = FORMAT_TEXT };
	TRY(report_summary.print(&viewing->request));
	if (!trial->analysis->check.stacks)
		return NULL;
	viewing->request.limit = LOGGED_ROWS;
	fputc('\n', trial->log);
	TRY(query_choose_metric(&viewing->query, &viewing->profile, NULL));
	return report_top_down.print(&viewing->request);
}

static struct err *steps_run(const struct trial *trial, struct console *console,
			     struct viewing *viewing)
{
	SCOPED(arguments_deinit) struct arguments arguments = { 0 };
	struct invocation invocation = { &arguments, trial->invocation->terminal, console,
					 .signals = trial->invocation->signals };
	TRY(arguments_make(trial, &arguments));
	TRY(collect_over(&invocation, trial->connection));
	TRY(viewing_open(viewing, &invocation, &arguments.values[OPT_RESULT_DIR]));
	return reports_log(trial, viewing);
}

struct err *trial_run(const struct trial *trial, struct verdict *verdict)
{
	struct log_console console = { { note_log, status_pass, NULL }, trial };
	SCOPED(viewing_close) struct viewing viewing = { 0 };
	status_pass(&console.console, NULL);
	SCOPED(err_release) struct err *err = steps_run(trial, &console.console, &viewing);
	connection_close(trial->connection, FAREWELL_QUIT);
	if (err) {
		note_log(&console.console, err->message);
		verdict_refuse(verdict, err->message);
	} else {
		verdict_judge(verdict, &trial->analysis->check, &viewing.profile);
	}
	if (viewing.result.meta)
		result_discard(&viewing.result);
	rmdir(trial->result_dir);
	return interrupts_were_requested()
		       ? err_new(ERR_FAILED,
				 "the self-check was interrupted; run it again to its end")
		       : NULL;
}
