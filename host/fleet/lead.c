#include "host/fleet/lead.h"

#include "host/base/text.h"
#include "host/fleet/start.h"
#include "sonde/clock.h"

#define HURRY_NS (10 * NS_PER_S)
#define STATUS_INTERVAL_NS (100 * NS_PER_MS)

static void census_add(struct census *census, const struct member *member)
{
	const struct standing *standing = &member->standing;
	bool lives = member->state != MEMBER_DONE;
	census->living += lives;
	census->pending += lives && !standing->begun && !standing->troubled;
	census->running += lives && !standing->ended && !standing->troubled;
	census->paused += lives && !standing->ended && !standing->troubled && standing->paused;
	census->troubled += lives && standing->troubled;
	census->ended += lives ? standing->ended : !member->failure;
	census->started += standing->outcome.started;
	census->detached += standing->outcome.detached;
	census->cancelled += standing->outcome.cancelled;
	census->samples += standing->samples;
	census->lost += standing->lost;
	census->bytes += standing->bytes;
	if (!standing->began_ns)
		return;
	census->first_ns =
		census->began++ ? MIN(census->first_ns, standing->began_ns) : standing->began_ns;
	census->last_ns = MAX(census->last_ns, standing->began_ns);
}

struct census census_take(const struct squad *squad, bool runners, bool watched)
{
	struct census census = { 0 };
	for (size_t i = 0; i < squad->members.len; i++)
		if (squad->members.at[i].watched ? watched : runners)
			census_add(&census, &squad->members.at[i]);
	return census;
}

static void stop_all(const struct squad *squad, bool runners, const struct stop_request *request)
{
	for (size_t i = 0; i < squad->members.len; i++) {
		const struct member *member = &squad->members.at[i];
		if (member->fd >= 0 && (runners || member->watched))
			dispatch_send_stop(member->fd, request);
	}
}

// A pid means something here only where one target runs the program.
static struct run_state state_take(const struct squad *squad)
{
	struct run_state all = { 0 };
	for (size_t i = 0; i < squad->runners; i++) {
		const struct member *member = &squad->members.at[i];
		if (member->state == MEMBER_DONE)
			continue;
		all.is_waiting |= member->standing.state.is_waiting;
		all.program_pid = squad->runners == 1 ? member->standing.state.program_pid : 0;
	}
	return all;
}

// Those who have not been started or reached by now are let go, as are those who lag.
static void stop(struct lead *lead)
{
	struct squad *squad = lead->squad;
	struct stop_request request;
	if (!lead->stop_source->take(lead->stop_source, state_take(squad), &request))
		return;
	for (size_t i = 0; i < squad->members.len; i++) {
		struct member *member = &squad->members.at[i];
		if (lead->lag_told && member->state != MEMBER_DONE)
			squad_dismiss(squad, member,
				      str_dup("its last files were not waited for; 'sonde command "
					      "reconnect' gets them while its agent waits"));
		else if (member->state == MEMBER_WAITING ||
			 (member->state == MEMBER_READY && lead->runners_wait && !member->watched))
			squad_dismiss(
				squad, member,
				str_dup("it was interrupted before its turn; run sonde again"));
	}
	stop_all(squad, true, &request);
	lead->stopped = true;
}

// When only lost links are waited for, the wait is kept in proportion to the run.
static void hurry(struct lead *lead)
{
	const struct squad *squad = lead->squad;
	uint64_t patience_ns = MAX(HURRY_NS, (clock_now_ns() - lead->started_ns) / 2);
	for (size_t i = 0; !lead->hurried && !lead->is_patient && i < squad->members.len; i++)
		if (squad->members.at[i].fd >= 0)
			dispatch_send(squad->members.at[i].fd, DISPATCH_HURRY, patience_ns, NULL,
				      NULL);
	lead->hurried = true;
}

static void steer(struct lead *lead)
{
	struct squad *squad = lead->squad;
	struct census runners = census_take(squad, true, false);
	if (lead->runners_wait) {
		lead->runners_wait = census_take(squad, false, true).pending &&
				     clock_now_ns() - lead->started_ns < HURRY_NS;
		if (!lead->runners_wait)
			start_order(squad, false, lead->result_dir);
		return;
	}
	if (!lead->skew_told && !runners.pending && runners.began > 1) {
		squad_note(squad, "%zu targets started within %.1f ms of each other", runners.began,
			   1000 * ns_to_s(runners.last_ns - runners.first_ns));
		lead->skew_told = true;
	}
	if (runners.running || lead->detaches)
		return;
	if (runners.ended || !runners.living)
		hurry(lead);
	if (!lead->watch_over && !lead->stopped && !runners.troubled) {
		stop_all(squad, false,
			 &(struct stop_request){ true, PB__STOP_REASON__STOP_REQUESTED });
		lead->watch_over = true;
	}
}

// Once Ctrl-C is used up, the next one leaves at once.
static void lag_tell(struct lead *lead)
{
	struct census all = census_take(lead->squad, true, true);
	if (all.running || all.troubled)
		lead->busy_ns = clock_now_ns();
	if (lead->lag_told || clock_now_ns() - lead->busy_ns < HURRY_NS)
		return;
	SCOPED_FREE char *names = squad_names(lead->squad, NULL);
	squad_note(lead->squad, "all have ended, and files are still on their way from %s%s", names,
		   lead->stopped ? "" : "; Ctrl-C goes on without them");
	lead->lag_told = true;
}

static bool is_troubled(const struct member *member)
{
	return member->standing.troubled;
}

static void status_show(struct lead *lead)
{
	const struct squad *squad = lead->squad;
	struct console *console = squad->console;
	uint64_t now_ns = clock_now_ns();
	if (now_ns - lead->status_ns < STATUS_INTERVAL_NS)
		return;
	lead->status_ns = now_ns;
	struct census all = census_take(squad, true, true);
	SCOPED_FREE char *names = squad_names(squad, all.running ? is_troubled : NULL);
	if (!all.running) {
		console_status(console, "waiting for the last data from %s", names);
		return;
	}
	console_status(console, "%s %zu of %zu targets  %.1f s  %s samples  %s lost  %s  %s%s",
		       all.paused == all.running ? "paused on" : "collecting on", all.running,
		       squad->members.len, ns_to_s(now_ns - lead->started_ns),
		       text_count(all.samples).text, text_count(all.lost).text,
		       text_bytes(all.bytes).text, *names ? "reconnecting to " : "Ctrl-C stops",
		       names);
}

void lead_start(struct lead *lead)
{
	start_order(lead->squad, true, lead->result_dir);
	lead->runners_wait = true;
}

void lead_tend(struct lead *lead)
{
	struct console *console = lead->squad->console;
	lead->started_ns = lead->busy_ns = clock_now_ns();
	while (!squad_is_done(lead->squad)) {
		steer(lead);
		lag_tell(lead);
		status_show(lead);
		squad_step(lead->squad, lead->stop_source->fd);
		stop(lead);
	}
	steer(lead);
	console->status(console, NULL);
}
