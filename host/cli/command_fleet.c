// `command` for a result of several streams: each that still runs is asked by a member of a squad.
#include "host/cli/command.h"
#include "host/cli/delegation.h"
#include "sonde/clock.h"

#define VERB(name) PB__COMMAND__VERB__##name

// The state of the whole is the first of these that any part is in.
enum state {
	RUNNING,
	PAUSED,
	RECONNECTING,
	ENDED,
	FINISHED,
	UNKNOWN
};

static const char *const state_names[] = { "running", "paused",	  "reconnecting",
					   "ended",   "finished", "unknown" };

static struct err *work(struct deputy *deputy, struct invocation *invocation)
{
	const struct control *whole = deputy->squad->context;
	struct standing *standing = &deputy->member->standing;
	SCOPED(control_deinit)
	struct control control = { invocation, whole->verb, whole->kill_after_ns };
	const Pb__FromAgent *answer;
	result_open_stream(&control.result, &whole->result, deputy->member->stream);
	TRY(control_ask(&control, &answer));
	standing->has_controller = control.has_controller;
	if (!answer)
		return NULL;
	standing->begun = true;
	if (answer->body_case != PB__FROM_AGENT__BODY_STATUS) {
		standing->troubled = true;
		if (whole->verb->done)
			console_note(&deputy->console,
				     "warning: its link is down; '%s' takes effect once it is back",
				     whole->verb->name);
		return NULL;
	}
	standing->paused = answer->status->state == PB__STATUS__STATE__PAUSED;
	standing->ended = answer->status->state == PB__STATUS__STATE__ENDED;
	standing->elapsed_ns = answer->status->elapsed_ns;
	standing->samples = answer->status->samples;
	standing->lost = answer->status->lost;
	return NULL;
}

static enum state state_of(const struct member *member)
{
	const struct standing *standing = &member->standing;
	return member->failure	    ? UNKNOWN
	       : !standing->begun   ? FINISHED
	       : standing->troubled ? RECONNECTING
	       : standing->ended    ? ENDED
	       : standing->paused   ? PAUSED
				    : RUNNING;
}

struct sum {
	enum state state;
	Pb__Status status;
	size_t answers;
	bool has_controller;
};

static struct sum sum_take(const struct member *members, size_t count)
{
	struct sum sum = { UNKNOWN, PB__STATUS__INIT };
	for (const struct member *member = members; member < members + count; member++) {
		const struct standing *standing = &member->standing;
		sum.state = MIN(sum.state, state_of(member));
		sum.has_controller |= standing->has_controller;
		if (!standing->begun || standing->troubled)
			continue;
		sum.answers++;
		PB_SET(&sum.status, samples, sum.status.samples + standing->samples);
		sum.status.lost += standing->lost;
		sum.status.elapsed_ns = MAX(sum.status.elapsed_ns, standing->elapsed_ns);
	}
	return sum;
}

static void status_print(const struct control *control, const struct squad *squad,
			 const struct sum *all)
{
	bool as_json = control->output.format == FORMAT_JSON;
	SCOPED_JSON json_t *out =
		status_json(state_names[all->state], all->has_controller, &all->status);
	json_t *targets = json_array();
	json_object_set_new(out, "targets", targets);
	if (!as_json)
		status_line_print(control->result.dir, state_names[all->state], &all->status,
				  all->has_controller || !all->answers ? "" : NO_CONTROLLER);
	for (size_t i = 0; i < squad->members.len; i++) {
		const struct member *member = &squad->members.at[i];
		struct sum one = sum_take(member, 1);
		SCOPED_FREE char *name = str_format("  %s", member->label);
		json_t *entry =
			status_json(state_names[one.state], one.has_controller, &one.status);
		json_object_set_new(entry, "host", json_text(member->label));
		json_array_append_new(targets, entry);
		if (!as_json)
			status_line_print(name, state_names[one.state], &one.status, "");
	}
	if (as_json)
		json_print(out, stdout);
}

// A controller removes the result itself. The ticket of a target that was not reached is the only
// way to it, so then the result stays.
static void cancelled_remove(struct control *control, const struct squad *squad,
			     const struct sum *all)
{
	bool some_live = false;
	for (size_t i = 0; i < squad->members.len; i++) {
		SCOPED(result_close) struct result stream = { 0 };
		result_open_stream(&stream, &control->result, squad->members.at[i].stream);
		if (!squad->members.at[i].failure && !all->has_controller)
			unlink(stream.ticket_path);
		some_live |= result_is_live(&stream);
	}
	if (!all->has_controller && some_live)
		console_note(control->invocation->console,
			     "warning: %s is kept, since not all its targets were reached; cancel "
			     "it again, or remove it",
			     control->result.dir);
	else if (!all->has_controller)
		result_discard(&control->result);
}

struct err *control_fleet(struct control *control)
{
	struct invocation *invocation = control->invocation;
	Pb__Command__Verb verb = control->verb->verb;
	SCOPED(delegation_close)
	struct delegation delegation = delegation_make(invocation, work, control);
	struct squad *squad = &delegation.squad;
	TRY(delegation_to_streams(&delegation, &control->result));
	if (!squad->members.len)
		return control_answer_over(control);
	TRY(delegation_open(&delegation));
	squad_finish(squad);
	struct sum all = sum_take(squad->members.at, squad->members.len);
	invocation->status = squad_status(squad);
	if (verb == VERB(STATUS)) {
		status_print(control, squad, &all);
		return NULL;
	}
	if (all.state == FINISHED ||
	    (all.state == ENDED && verb != VERB(STOP) && verb != VERB(CANCEL)))
		return control_answer_over(control);
	if (verb == VERB(CANCEL))
		cancelled_remove(control, squad, &all);
	bool orphaned = !all.has_controller && verb != VERB(CANCEL);
	if (all.answers)
		console_note(invocation->console, "%s %s at %.3f s, on %zu target%s%s",
			     control->verb->done, control->result.dir,
			     ns_to_s(all.status.elapsed_ns), all.answers,
			     all.answers == 1 ? "" : "s", orphaned ? "; " NO_CONTROLLER : "");
	return NULL;
}
