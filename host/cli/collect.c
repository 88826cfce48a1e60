// The actions that run a session: `collect`, and `command reconnect`.
#include "host/cli/collect.h"

#include "host/base/text.h"
#include "host/cli/fleet.h"
#include "host/cli/job.h"
#include "host/cli/meta.h"
#include "host/cli/request.h"
#include "host/finalize/finalize.h"
#include "host/job/membership.h"

void collect_deinit(struct collect *collect)
{
	interrupts_release(&collect->interrupts);
	ticket_deinit(&collect->ticket);
	search_deinit(&collect->search);
	query_deinit(&collect->query);
	result_close(&collect->result);
	receipt_deinit(&collect->receipt);
}

struct err *collect_common_read(struct collect *collect)
{
	const struct arguments *arguments = collect->invocation->arguments;
	signals_defuse_writes();
	if (argument(arguments, OPT_NO_STDIN)) {
		SCOPED_FD int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
		if (dup2(nothing, STDIN_FILENO) < 0)
			return err_os(errno, "open /dev/null for -no-stdin");
	}
	TRY(output_from_arguments(arguments, &collect->output));
	TRY(query_from_arguments(arguments, &collect->query));
	return search_init(&collect->search, &arguments->values[OPT_SEARCH_DIR]);
}

bool collect_only_looks(const struct collect *collect)
{
	return collect->knobs.lists_events || collect->knobs.lists_knobs ||
	       argument(collect->invocation->arguments, OPT_DRY_RUN);
}

// Outside a job, -ranks can only choose among the processes of one name.
static struct err *attached_rank_read(struct collect *collect)
{
	const char *text = argument(collect->invocation->arguments, OPT_RANKS);
	struct launch *launch = &collect->launch;
	struct u32_vec list = { 0 };
	if (!text || collect->is_rank)
		return NULL;
	struct err *err = ranks_parse(text, STREAMS_MAX, &list);
	launch->has_rank = !err && launch->process_name && list.len == 1;
	launch->rank = list.len ? list.at[0] : 0;
	VEC_FREE(&list);
	if (err || launch->has_rank)
		return err;
	return err_new(ERR_USAGE,
		       "-ranks needs a launcher in front of sonde, as in 'mpirun sonde collect "
		       "hotspots -ranks 0,8-15 -- ./app'; or give one rank with -target-process");
}

// Everything that can be refused without a target is refused before anyone types a password.
struct err *collect_settings_read(struct collect *collect)
{
	const struct arguments *arguments = collect->invocation->arguments;
	const char *pattern = argument(arguments, OPT_RESULT_DIR);
	collect->result_pattern = pattern ? pattern : RESULT_DEFAULT_PATTERN;
	TRY(analysis_find(arguments->subject, &collect->analysis));
	VEC_EACH(setting, &arguments->values[OPT_KNOB])
		TRY(knobs_set(&collect->knobs, *setting, collect->invocation->console));
	knobs_note_unused(&arguments->values[OPT_KNOB], collect->analysis->name,
			  collect->invocation->console);
	TRY(route_choose(arguments, &collect->ticket.route, &collect->way));
	collect->way.survey = analysis_survey(collect->analysis, &collect->knobs);
	if (argument(arguments, OPT_DRY_RUN))
		collect->way.survey |= SURVEY_FILES_ONLY;
	TRY(launch_read(arguments, &collect->launch, &collect->ticket));
	collect->launch.signals = collect->invocation->signals;
	TRY(attached_rank_read(collect));
	collect->knobs.system_wide = launch_is_system_wide(&collect->launch);
	collect->knobs.attached = collect->launch.pid || collect->launch.process_name;
	collect->knobs.ring_buffer_ns = collect->launch.ring_buffer_ns;
	return collect_common_read(collect);
}

struct err *collect_ticket_read(struct collect *collect)
{
	TRY(ticket_read(collect->invocation->arguments, &collect->result, &collect->ticket));
	TRY(route_options(&collect->ticket.route, &collect->way));
	return receipt_load(&collect->receipt, &collect->result);
}

static struct err *result_begin(struct collect *collect)
{
	SCOPED_JSON json_t *meta = meta_make(collect->invocation->arguments,
					     collect->analysis->name, collect->launch.argv);
	return result_create(&collect->result, collect->result_pattern, collect->analysis->suffix,
			     meta);
}

struct err *collect_prepare(struct collect *collect, struct connection *connection, Pb__Plan *plan)
{
	struct console *console = collect->invocation->console;
	TRY(collect->analysis->plan(connection->facts, &collect->knobs, plan,
				    &collect->receipt.notes));
	if (collect->launch.upload)
		TRY(launch_upload(connection, &collect->launch, console));
	return ticket_issue(&collect->ticket);
}

static struct err *look(struct collect *collect, struct facts facts)
{
	struct console *console = collect->invocation->console;
	console->status(console, NULL);
	if (!collect->knobs.lists_events)
		return dry_run_print(collect->analysis, &collect->knobs, facts, &collect->output,
				     console);
	event_names_print(facts);
	return NULL;
}

// A controller that picks a collection up does not know yet whether that has a program.
struct err *collect_interrupts_catch(struct collect *collect, bool shares_terminal)
{
	enum interrupts_subject subject = INTERRUPTS_REMOTE_PROGRAM;
	if (shares_terminal)
		subject = INTERRUPTS_LOCAL_PROGRAM;
	else if (collect->analysis && !collect->launch.argv->len)
		subject = INTERRUPTS_NO_PROGRAM;
	return interrupts_catch(&collect->interrupts, subject, collect->invocation->console,
				collect->invocation->terminal, collect->result.dir);
}

struct session_setup collect_session_setup(struct collect *collect, struct connection *connection,
					   const Pb__Plan *plan)
{
	return (struct session_setup){
		.connection = connection,
		.ticket = &collect->ticket,
		.launch = collect->analysis ? &collect->launch : NULL,
		.plan = plan,
		.result = &collect->result,
		.receipt = &collect->receipt,
		.search = &collect->search,
		.console = collect->invocation->console,
		.stop_source = collect->interrupts.source.take ? &collect->interrupts.source : NULL,
	};
}

static struct err *run_connected(struct collect *collect, struct connection *connection)
{
	SCOPED(plan_deinit) Pb__Plan plan = PB__PLAN__INIT;
	if (collect->analysis) {
		TRY(collect_prepare(collect, connection, &plan));
		TRY(result_begin(collect));
	}
	TRY(collect_interrupts_catch(
		collect,
		collect->analysis && launch_shares_terminal(&collect->launch, &collect->ticket)));
	struct session_setup setup = collect_session_setup(collect, connection, &plan);
	struct err *err = session_run(&setup, &collect->outcome);
	interrupts_collection_over(&collect->interrupts);
	return err;
}

static struct err *run(struct collect *collect)
{
	struct console *console = collect->invocation->console;
	struct connection own;
	struct connection *connection = collect->lent ? collect->lent : &own;
	if (!collect->lent && collect->way.target->kind != TARGET_LOCAL)
		console_status(console, "connecting to %s", target_name(collect->way.target));
	struct err *err =
		collect->lent ? NULL : connection_open(connection, &collect->way, console);
	if (!err)
		err = collect_only_looks(collect) ? look(collect, connection->facts)
						  : run_connected(collect, connection);
	connection_close(connection, FAREWELL_QUIT);
	console->status(console, NULL);
	return err;
}

bool collect_defers(const struct collect *collect)
{
	const struct arguments *arguments = collect->invocation->arguments;
	const char *mode = argument(arguments, OPT_FINALIZATION_MODE);
	return argument(arguments, OPT_NO_AUTO_FINALIZE) ||
	       (mode && (str_eq(mode, "deferred") || str_eq(mode, "none")));
}

struct err *collect_conclude(struct collect *collect)
{
	struct invocation *invocation = collect->invocation;
	if (collect_defers(collect)) {
		console_note(invocation->console,
			     "the raw data is in %s; 'sonde finalize', or the first report, will "
			     "resolve it",
			     collect->result.dir);
		return NULL;
	}
	SCOPED(profile_deinit) struct profile profile = { 0 };
	// A job's ranks have each finalized their own stream.
	TRY((collect->is_rank ? finalize_gather : finalize_result)(
		&collect->result, &collect->search, invocation->console, &profile));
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

struct err *collect_conclude_over(struct collect *collect)
{
	console_note(collect->invocation->console, "the collection in %s is already over",
		     collect->result.dir);
	return collect_conclude(collect);
}

struct err *collect_cancelled(struct collect *collect)
{
	result_discard(&collect->result);
	return err_new(ERR_FAILED, "the collection was cancelled, and %s is removed",
		       collect->result.dir);
}

void collect_detached_tell(const struct collect *collect, const char *where)
{
	SCOPED_BUF struct buf dir = { 0 };
	text_put_shell_word(&dir, collect->result.dir);
	console_note(
		collect->invocation->console,
		"the collection runs on %s by itself; 'sonde command reconnect -r %s' picks it up",
		where, buf_text(&dir));
}

struct err *outcome_output_failure(const struct session_outcome *outcome)
{
	if (!outcome->output_errno)
		return NULL;
	return err_os(outcome->output_errno, "write all of the program's %s",
		      outcome->output_fd == STDOUT_FILENO ? "stdout" : "stderr");
}

static struct err *run_and_conclude(struct collect *collect)
{
	struct invocation *invocation = collect->invocation;
	const struct session_outcome *outcome = &collect->outcome;
	SCOPED(err_release) struct err *err = run(collect);
	// Otherwise the summary, or its warnings, will say so.
	if (outcome->running_pid && (outcome->cancelled || collect_defers(collect)))
		console_note(invocation->console, "warning: the program (pid %u) is left running",
			     outcome->running_pid);
	if (outcome->cancelled)
		return collect_cancelled(collect);
	if (!outcome->started && collect->analysis && collect->result.meta)
		result_discard(&collect->result);
	if (!outcome->started)
		return err ? MEM_TAKE(err)
			   : err_new(ERR_FAILED, "the agent sent no data; use the agent that came "
						 "with this sonde");
	if (outcome->detached) {
		collect_detached_tell(collect, target_name(collect->way.target));
		return NULL;
	}
	if (err) {
		terminal_error(invocation->terminal, err->message);
		invocation->status = EXIT_PARTIAL;
	}
	struct err *concluding = collect_conclude(collect);
	SCOPED(err_release) struct err *cut = outcome_output_failure(outcome);
	if (cut) {
		terminal_error(invocation->terminal, cut->message);
		invocation->status = EXIT_FAILED;
	}
	if (outcome->exit_code && argument(invocation->arguments, OPT_RETURN_APP_EXITCODE))
		invocation->status = outcome->exit_code;
	return concluding;
}

struct err *collect_alone(struct collect *collect)
{
	if (collect->knobs.lists_knobs) {
		choices_print(&(struct arguments){ .asked = OPT_KNOB });
		return NULL;
	}
	if (collect_only_looks(collect))
		return run(collect);
	TRY(result_check_free(collect->result_pattern, collect->analysis->suffix));
	return run_and_conclude(collect);
}

struct err *collect_over(struct invocation *invocation, struct connection *connection)
{
	SCOPED(collect_deinit) struct collect collect = { invocation, connection };
	TRY(collect_settings_read(&collect));
	return collect_alone(&collect);
}

struct err *action_collect(struct invocation *invocation)
{
	if (fleet_is_asked(invocation->arguments))
		return fleet_collect(invocation);
	if (job_is_asked(invocation->arguments))
		return job_collect(invocation);
	return collect_over(invocation, NULL);
}

struct err *action_reconnect(struct invocation *invocation)
{
	SCOPED(collect_deinit) struct collect collect = { invocation };
	TRY(collect_common_read(&collect));
	TRY(result_open(&collect.result, argument(invocation->arguments, OPT_RESULT_DIR)));
	if (!result_is_live(&collect.result))
		return collect_conclude_over(&collect);
	TRY(collect_ticket_read(&collect));
	return run_and_conclude(&collect);
}
