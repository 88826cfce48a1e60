#include "host/cli/command.h"

#include "host/base/nearest.h"
#include "host/base/signals.h"
#include "host/base/text.h"
#include "host/cli/fleet.h"
#include "host/cli/request.h"
#include "host/session/errand.h"
#include "host/session/intake.h"
#include "sonde/clock.h"
#include "sonde/limits.h"

#define VERB(name) PB__COMMAND__VERB__##name

static const struct verb verbs[] = {
	{ "stop", "end the collection, and ask a program that sonde launched to end", VERB(STOP),
	  "stopped" },
	{ "detach", "end the collection, and leave the program running", VERB(STOP), "stopped" },
	{ "cancel", "stop, and remove the result", VERB(CANCEL), "cancelled" },
	{ "pause", "take no samples for now; the program runs on", VERB(PAUSE), "paused" },
	{ "resume", "take samples again", VERB(RESUME), "resumed" },
	{ "mark", "note this moment in the result, with -label if given", VERB(MARK), "marked" },
	{ "status", "say how the collection is doing", VERB(STATUS), NULL },
	{ "reconnect", "pick up a detached or orphaned collection, and finish it", VERB(STATUS),
	  NULL },
};

const char *command_at(size_t index, const char **help)
{
	if (index >= ARRAY_LEN(verbs))
		return NULL;
	*help = verbs[index].help;
	return verbs[index].name;
}

void control_deinit(struct control *control)
{
	result_close(&control->result);
	ticket_deinit(&control->ticket);
	parcel_deinit(&control->parcel);
}

static struct err *verb_find(const char *name, const struct verb **found)
{
	SCOPED(str_vec_deinit) struct str_vec names = { 0 };
	ARRAY_EACH(verb, verbs) {
		*found = verb;
		if (str_eq(name, verb->name))
			return NULL;
		str_vec_add(&names, verb->name);
	}
	return nearest_error("command", name, &names);
}

json_t *status_json(const char *state, bool has_controller, const Pb__Status *status)
{
	json_t *out = json_pack("{s:s, s:b}", "state", state, "controller", has_controller);
	if (status && status->has_samples)
		json_object_update_new(
			out, json_pack("{s:f, s:I, s:I}", "elapsed_s", ns_to_s(status->elapsed_ns),
				       "samples", (json_int_t)(status->samples & INT64_MAX),
				       "lost_samples", (json_int_t)(status->lost & INT64_MAX)));
	if (status && status->has_awaited_pid)
		json_object_set_new(out, "running_pid", json_integer(status->awaited_pid));
	return out;
}

void status_line_print(const char *name, const char *state, const Pb__Status *status,
		       const char *remark)
{
	SCOPED_FREE char *safe_name = text_safe(name);
	SCOPED_FREE char *safe = text_safe(remark);
	printf("%s: %s", safe_name, state);
	if (status && status->has_samples)
		printf(", %.1f s, %s samples, %s lost", ns_to_s(status->elapsed_ns),
		       text_count(status->samples).text, text_count(status->lost).text);
	if (status && status->has_awaited_pid)
		printf("; the program (pid %u) still runs", status->awaited_pid);
	printf("%s%s\n", *safe ? "; " : "", safe);
}

static void status_print(const struct control *control, const char *state, const Pb__Status *status,
			 const char *remark)
{
	if (control->output.format != FORMAT_JSON) {
		status_line_print(control->result.dir, state, status, remark);
		return;
	}
	SCOPED_JSON json_t *out = status_json(state, control->has_controller, status);
	json_print(out, stdout);
}

struct err *control_answer_over(const struct control *control)
{
	Pb__Command__Verb verb = control->verb->verb;
	if (verb == VERB(STATUS))
		status_print(control, "finished", NULL, "");
	else if (verb == VERB(STOP))
		console_note(control->invocation->console, "the collection in %s is already over",
			     control->result.dir);
	else
		return err_new(ERR_FAILED,
			       "the collection in %s is over, so there is nothing to %s; name a "
			       "running one with -r",
			       control->result.dir, control->verb->name);
	return NULL;
}

static struct err *answer_status(struct control *control, const Pb__Status *status)
{
	Pb__Command__Verb verb = control->verb->verb;
	const char *remark = control->has_controller || verb == VERB(CANCEL) ? "" : NO_CONTROLLER;
	bool ended = status->state == PB__STATUS__STATE__ENDED;
	if (verb == VERB(STATUS)) {
		status_print(control,
			     ended					  ? "ended"
			     : status->state == PB__STATUS__STATE__PAUSED ? "paused"
									  : "running",
			     status, remark);
		return NULL;
	}
	if (ended && verb != VERB(STOP) && (verb != VERB(CANCEL) || !status->command))
		return control_answer_over(control);
	if (verb == VERB(CANCEL) && !control->has_controller)
		result_discard(&control->result);
	SCOPED_FREE char *when =
		str_format(status->has_elapsed_ns ? " at %.3f s" : "", ns_to_s(status->elapsed_ns));
	console_note(control->invocation->console, "%s %s%s%s%s", control->verb->done,
		     control->result.dir, when, *remark ? "; " : "", remark);
	return NULL;
}

static struct err *answer_take(struct control *control, const Pb__FromAgent *answer)
{
	if (answer->body_case == PB__FROM_AGENT__BODY_STATUS)
		return answer_status(control, answer->status);
	SCOPED_FREE char *excuse = pb_to_text(answer->failure);
	if (control->verb->verb == VERB(STATUS))
		status_print(control, "reconnecting", NULL, excuse);
	else
		console_note(control->invocation->console,
			     "warning: %s; '%s' takes effect once it is back", excuse,
			     control->verb->name);
	return NULL;
}

struct err *control_ask(struct control *control, const Pb__FromAgent **answer)
{
	const struct arguments *arguments = control->invocation->arguments;
	const char *label = argument(arguments, OPT_LABEL);
	Pb__Command command = PB__COMMAND__INIT;
	command.verb = control->verb->verb;
	PB_SET(&command, label, pb_text(label ? label : ""));
	bool detaches = str_eq(control->verb->name, "detach");
	PB_SET(&command, reason,
	       detaches ? PB__STOP_REASON__STOP_DETACHED : PB__STOP_REASON__STOP_REQUESTED);
	PB_SET(&command, signal, detaches ? 0 : SIGTERM);
	PB_SET(&command, kill_after_ns, control->kill_after_ns);
	*answer = NULL;
	struct err *err = ticket_read(arguments, &control->result, &control->ticket);
	if (err && !result_is_live(&control->result)) { // it has just ended
		err_destroy(err);
		return NULL;
	}
	TRY(err);
	TRY(errand_to_controller(&control->ticket, &command, &control->parcel, answer));
	// One on another machine, with the result on a shared disk, cannot be reached from here.
	control->has_controller = *answer || intake_is_busy(&control->result);
	if (*answer || !result_is_live(&control->result))
		return NULL;
	TRY(errand_to_agent(&control->ticket, &command, control->invocation->console,
			    &control->parcel, answer));
	if ((*answer)->body_case != PB__FROM_AGENT__BODY_REFUSAL)
		return NULL;
	Pb__Refusal__Cause cause = (*answer)->refusal->cause;
	if (cause == PB__REFUSAL__CAUSE__GONE && control->has_controller &&
	    control->ticket.route.target.kind == TARGET_LOCAL)
		return err_new(ERR_FAILED, "the collection runs on another machine; give the "
					   "command there, or signal its job");
	if (cause == PB__REFUSAL__CAUSE__GONE)
		unlink(control->result.ticket_path);
	return ticket_refused(target_name(&control->ticket.route.target), cause);
}

static bool has_one_stream(const struct result *result)
{
	struct u32_vec numbers = { 0 };
	result_streams(result, &numbers);
	bool one = !numbers.len || !VEC_LAST(&numbers);
	VEC_FREE(&numbers);
	return one;
}

struct err *action_command(struct invocation *invocation)
{
	const struct arguments *arguments = invocation->arguments;
	const char *label = argument(arguments, OPT_LABEL);
	SCOPED(control_deinit) struct control control = { invocation };
	signals_defuse_writes();
	TRY(verb_find(arguments->subject, &control.verb));
	if (label && (control.verb->verb != VERB(MARK) || strlen(label) > MARK_LABEL_MAX_BYTES))
		return err_new(ERR_USAGE,
			       "-label names a mark; use it with 'command mark', and keep "
			       "it within %d bytes",
			       MARK_LABEL_MAX_BYTES);
	if (argument(arguments, OPT_KILL_AFTER) && !str_eq(control.verb->name, "stop") &&
	    control.verb->verb != VERB(CANCEL))
		return err_new(ERR_USAGE,
			       "-kill-after follows a request to end the program; use it "
			       "with 'command stop' or 'command cancel'");
	TRY(kill_after_read(arguments, &control.kill_after_ns));
	TRY(output_from_arguments(arguments, &control.output));
	if (control.output.format == FORMAT_CSV && str_eq(control.verb->name, "status"))
		return err_new(ERR_USAGE, "a status is no table; use -format text or json");
	TRY(result_open(&control.result, argument(arguments, OPT_RESULT_DIR)));
	bool alone = has_one_stream(&control.result);
	if (str_eq(control.verb->name, "reconnect"))
		return alone ? action_reconnect(invocation) : fleet_reconnect(invocation);
	if (!alone)
		return control_fleet(&control);
	const Pb__FromAgent *answer = NULL;
	if (result_is_live(&control.result))
		TRY(control_ask(&control, &answer));
	return answer ? answer_take(&control, answer) : control_answer_over(&control);
}
