// The action `collect`.
#include <time.h>

#include "host/analysis/analysis.h"
#include "host/cli/actions.h"
#include "host/cli/interrupts.h"
#include "host/finalize/finalize.h"
#include "host/session/session.h"

struct collect {
	struct invocation *invocation;
	const struct analysis *analysis;
	const char *result_pattern;
	struct knobs knobs;
	struct target target;
	struct launch launch;
	struct search search;
	struct output output;
	struct query query;
	struct result result;
	struct receipt receipt;
	struct session_outcome outcome;
};

static void collect_deinit(struct collect *collect)
{
	target_deinit(&collect->target);
	search_deinit(&collect->search);
	query_deinit(&collect->query);
	result_close(&collect->result);
	receipt_deinit(&collect->receipt);
}

static struct err *launch_read(const struct arguments *arguments, struct launch *launch)
{
	*launch = (struct launch){
		.argv = &arguments->program,
		.environment = &arguments->values[OPT_ENV],
		.working_dir = argument(arguments, OPT_APP_WORKING_DIR),
		.spool_dir = argument(arguments, OPT_TARGET_TMP_DIR),
		.upload = argument(arguments, OPT_UPLOAD),
	};
	if (!launch->argv->len)
		return err_new(
			ERR_USAGE,
			"no program is given; put it last, as in 'sonde collect %s -- ./app'",
			arguments->subject);
	VEC_EACH(setting, launch->environment)
		if (!strchr(*setting, '=') || **setting == '=')
			return err_new(ERR_USAGE, "-env cannot be '%s'; write -env NAME=VALUE",
				       *setting);
	TRY(argument_seconds(arguments, OPT_DURATION, &launch->duration_ns));
	return launch_check(launch);
}

// Everything that can be refused without a target is refused before anyone types a password.
static struct err *settings_read(struct collect *collect)
{
	const struct arguments *arguments = collect->invocation->arguments;
	const char *target = argument(arguments, OPT_TARGET_SYSTEM);
	const char *pattern = argument(arguments, OPT_RESULT_DIR);
	collect->result_pattern = pattern ? pattern : RESULT_DEFAULT_PATTERN;
	TRY(analysis_find(arguments->subject, &collect->analysis));
	VEC_EACH(setting, &arguments->values[OPT_KNOB])
		TRY(knobs_set(&collect->knobs, *setting, collect->invocation->console));
	TRY(target_parse(&collect->target, target ? target : "local"));
	TRY(output_from_arguments(arguments, &collect->output));
	TRY(query_from_arguments(arguments, &collect->query));
	TRY(launch_read(arguments, &collect->launch));
	TRY(search_init(&collect->search, &arguments->values[OPT_SEARCH_DIR]));
	return result_check_free(collect->result_pattern, collect->analysis->suffix);
}

static struct connection_options connection_options(const struct arguments *arguments,
						    const struct target *target)
{
	const char *config = argument(arguments, OPT_SSH_CONFIG);
	config = config ? config : getenv("SONDE_SSH_CONFIG");
	return (struct connection_options){
		.target = target,
		.login = { config && *config ? config : NULL, &arguments->values[OPT_IDENTITY] },
		.install_dir = argument(arguments, OPT_TARGET_INSTALL_DIR),
		.agent_path = argument(arguments, OPT_AGENT),
	};
}

static struct err *result_begin(struct collect *collect)
{
	char created[32];
	struct tm now;
	strftime(created, sizeof(created), "%Y-%m-%dT%H:%M:%SZ",
		 gmtime_r(&(time_t){ time(NULL) }, &now));
	json_t *command = json_array();
	VEC_EACH(word, collect->launch.argv)
		json_array_append_new(command, json_text(*word));
	SCOPED_JSON json_t *meta = json_pack("{s:s, s:s, s:o}", "analysis", collect->analysis->name,
					     "created", created, "command", command);
	// Reports look for sources there too, from whatever folder they are run in.
	json_t *source_dirs = json_array();
	VEC_EACH(dir, &collect->invocation->arguments->values[OPT_SOURCE_SEARCH_DIR]) {
		SCOPED_FREE char *absolute = realpath(*dir, NULL);
		json_array_append_new(source_dirs, json_text(absolute ? absolute : *dir));
	}
	json_object_set_new(meta, "source_search_dirs", source_dirs);
	return result_create(&collect->result, collect->result_pattern, collect->analysis->suffix,
			     meta);
}

static struct err *run_connected(struct collect *collect, struct connection *connection)
{
	struct console *console = collect->invocation->console;
	struct interrupts interrupts;
	Pb__Plan plan;
	TRY(collect->analysis->plan(connection->facts, &collect->knobs, &plan,
				    &collect->receipt.notes));
	if (collect->launch.upload)
		TRY(launch_upload(connection, &collect->launch, console));
	TRY(interrupts_catch(&interrupts));
	struct err *err = result_begin(collect);
	if (!err) {
		struct session_setup setup = {
			connection,	   &collect->launch, &plan,   &collect->result,
			&collect->receipt, &collect->search, console, interrupts.fds[0]
		};
		err = session_run(&setup, &collect->outcome);
		if (!collect->outcome.started)
			result_discard(&collect->result);
	}
	interrupts_release(&interrupts);
	return err;
}

static struct err *run(struct collect *collect)
{
	struct console *console = collect->invocation->console;
	struct connection_options options =
		connection_options(collect->invocation->arguments, &collect->target);
	struct connection connection;
	if (collect->target.kind != TARGET_LOCAL)
		console_status(console, "connecting to %s", target_name(&collect->target));
	struct err *err = connection_open(&connection, &options, console);
	if (!err)
		err = run_connected(collect, &connection);
	connection_close(&connection, !collect->outcome.abandoned);
	console->status(console, NULL);
	return err;
}

static struct err *conclude(struct collect *collect)
{
	struct invocation *invocation = collect->invocation;
	const char *mode = argument(invocation->arguments, OPT_FINALIZATION_MODE);
	if (collect->outcome.abandoned ||
	    (mode && (str_eq(mode, "deferred") || str_eq(mode, "none")))) {
		console_note(invocation->console,
			     "the raw data is in %s; 'sonde finalize', or the first report, will "
			     "resolve it",
			     collect->result.dir);
		return NULL;
	}
	SCOPED(profile_deinit) struct profile profile = { 0 };
	TRY(finalize_result(&collect->result, &collect->search, invocation->console, &profile));
	if (profile_is_partial(&profile))
		invocation->status = EXIT_PARTIAL;
	if (argument(invocation->arguments, OPT_NO_SUMMARY)) {
		warnings_print(&profile, invocation->console);
		console_note(invocation->console, "%s; the result is in %s",
			     json_get_text(profile.summary, "stop_reason"), collect->result.dir);
		return NULL;
	}
	if (collect->output.format == FORMAT_TEXT)
		fputs(collect->outcome.mid_line ? "\n\n" : "\n", stdout);
	return report_summary.print(&(struct report_request){
		&collect->result, &profile, &collect->query, .output = collect->output,
		.console = invocation->console });
}

struct err *action_collect(struct invocation *invocation)
{
	SCOPED(collect_deinit) struct collect collect = { invocation };
	// A closed pipe or socket, or a full quota, is an error to handle, not a reason to die.
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	TRY(settings_read(&collect));
	struct err *err = run(&collect);
	if (!collect.outcome.started)
		return err ? err
			   : err_new(ERR_FAILED, "the agent sent no data; use the agent that came "
						 "with this sonde");
	if (err) {
		terminal_error(invocation->terminal, err->message);
		invocation->status = EXIT_PARTIAL;
		err_destroy(err);
	}
	err = conclude(&collect);
	if (collect.outcome.exit_code && argument(invocation->arguments, OPT_RETURN_APP_EXITCODE))
		invocation->status = collect.outcome.exit_code;
	return err;
}
