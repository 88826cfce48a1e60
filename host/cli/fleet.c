// The lead of a collection on several targets: starts them, stops them, and concludes.
#include "host/cli/fleet.h"

#include "host/base/text.h"
#include "host/cli/fleet_member.h"
#include "host/cli/muster.h"
#include "sonde/clock.h"

#define HURRY_NS (10 * NS_PER_S)
#define STATUS_INTERVAL_NS (100 * NS_PER_MS)

struct fleet {
	struct squad squad;
	struct arguments arguments; // those of its first member
	struct invocation invocation;
	struct collect collect;
	bool runners_wait; // for the watched targets to begin
	bool skew_told, hurried, stopped, watch_over, lag_told;
	uint64_t started_ns, status_ns;
	uint64_t busy_ns; // when a member last collected, or sought its link
};

// Of the members of one role, or of all.
struct census {
	size_t living, pending, running, paused, troubled, ended, began;
	size_t started, detached, cancelled;
	uint64_t samples, lost, bytes, first_ns, last_ns;
};

static void fleet_deinit(struct fleet *fleet)
{
	squad_close(&fleet->squad);
	collect_deinit(&fleet->collect);
}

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

static struct census census_take(const struct squad *squad, bool runners, bool watched)
{
	struct census census = { 0 };
	for (size_t i = 0; i < squad->members.len; i++)
		if (squad->members.at[i].watched ? watched : runners)
			census_add(&census, &squad->members.at[i]);
	return census;
}

static void order_all(const struct squad *squad, bool runners, enum dispatch_kind kind,
		      uint64_t number)
{
	for (size_t i = 0; i < squad->members.len; i++) {
		const struct member *member = &squad->members.at[i];
		if (member->fd >= 0 && (runners || member->watched))
			dispatch_send(member->fd, kind, number, NULL, NULL);
	}
}

// Those who have not been started or reached by now are let go, as are those who lag.
static void stop(struct fleet *fleet)
{
	struct squad *squad = &fleet->squad;
	uint8_t signal = 0;
	if (read(fleet->collect.interrupts.fds[0], &signal, 1) != 1)
		return;
	squad_note(squad, "stopping, and saving the result; interrupt again to leave at once");
	for (size_t i = 0; i < squad->members.len; i++) {
		struct member *member = &squad->members.at[i];
		if (fleet->lag_told && member->state != MEMBER_DONE)
			squad_dismiss(squad, member,
				      str_dup("its last files were not waited for; 'sonde command "
					      "reconnect' gets them while its agent waits"));
		else if (member->state == MEMBER_WAITING ||
			 (member->state == MEMBER_READY && fleet->runners_wait && !member->watched))
			squad_dismiss(
				squad, member,
				str_dup("it was interrupted before its turn; run sonde again"));
	}
	order_all(squad, true, DISPATCH_STOP,
		  signal == SIGINT ? PB__STOP_REASON__STOP_INTERRUPTED
				   : PB__STOP_REASON__STOP_REQUESTED);
	fleet->stopped = true;
}

// When only lost links are waited for, the wait is kept in proportion to the run.
static void hurry(struct fleet *fleet)
{
	if (!fleet->hurried && !argument(&fleet->arguments, OPT_RECONNECT_TIMEOUT))
		order_all(&fleet->squad, true, DISPATCH_HURRY,
			  MAX(HURRY_NS, (clock_now_ns() - fleet->started_ns) / 2));
	fleet->hurried = true;
}

static void steer(struct fleet *fleet)
{
	struct squad *squad = &fleet->squad;
	struct census runners = census_take(squad, true, false);
	if (fleet->runners_wait) {
		fleet->runners_wait = census_take(squad, false, true).pending &&
				      clock_now_ns() - fleet->started_ns < HURRY_NS;
		if (!fleet->runners_wait)
			muster_go(squad, false, fleet->collect.result.dir);
		return;
	}
	if (!fleet->skew_told && !runners.pending && runners.began > 1) {
		squad_note(squad, "%zu targets started within %.1f ms of each other", runners.began,
			   1000 * ns_to_s(runners.last_ns - runners.first_ns));
		fleet->skew_told = true;
	}
	if (runners.running || fleet->collect.ticket.detached)
		return;
	if (runners.ended || !runners.living)
		hurry(fleet);
	if (!fleet->watch_over && !fleet->stopped && !runners.troubled) {
		order_all(squad, false, DISPATCH_STOP, PB__STOP_REASON__STOP_REQUESTED);
		fleet->watch_over = true;
	}
}

// Once Ctrl-C is used up, the next one leaves at once.
static void lag_tell(struct fleet *fleet)
{
	struct census all = census_take(&fleet->squad, true, true);
	if (all.running || all.troubled)
		fleet->busy_ns = clock_now_ns();
	if (fleet->lag_told || clock_now_ns() - fleet->busy_ns < HURRY_NS)
		return;
	SCOPED_FREE char *names = squad_names(&fleet->squad, NULL);
	squad_note(&fleet->squad, "all have ended, and files are still on their way from %s%s",
		   names, fleet->stopped ? "" : "; Ctrl-C goes on without them");
	fleet->lag_told = true;
}

static bool is_troubled(const struct member *member)
{
	return member->standing.troubled;
}

static void status_show(struct fleet *fleet)
{
	const struct squad *squad = &fleet->squad;
	struct console *console = squad->invocation->console;
	uint64_t now_ns = clock_now_ns();
	if (now_ns - fleet->status_ns < STATUS_INTERVAL_NS)
		return;
	fleet->status_ns = now_ns;
	struct census all = census_take(squad, true, true);
	SCOPED_FREE char *names = squad_names(squad, all.running ? is_troubled : NULL);
	if (!all.running) {
		console_status(console, "waiting for the last data from %s", names);
		return;
	}
	console_status(console, "%s %zu of %zu targets  %.1f s  %s samples  %s lost  %s  %s%s",
		       all.paused == all.running ? "paused on" : "collecting on", all.running,
		       squad->members.len, ns_to_s(now_ns - fleet->started_ns),
		       text_count(all.samples).text, text_count(all.lost).text,
		       text_bytes(all.bytes).text, *names ? "reconnecting to " : "Ctrl-C stops",
		       names);
}

static void tend(struct fleet *fleet)
{
	struct console *console = fleet->squad.invocation->console;
	fleet->started_ns = fleet->busy_ns = clock_now_ns();
	while (!squad_is_done(&fleet->squad)) {
		steer(fleet);
		lag_tell(fleet);
		status_show(fleet);
		if (squad_step(&fleet->squad, fleet->collect.interrupts.fds[0]))
			stop(fleet);
	}
	steer(fleet);
	interrupts_collection_over(&fleet->collect.interrupts);
	console->status(console, NULL);
}

static void detached_tell(const struct fleet *fleet, size_t count)
{
	SCOPED_BUF struct buf dir = { 0 };
	text_put_shell_word(&dir, fleet->collect.result.dir);
	console_note(
		fleet->invocation.console,
		"the collection runs on %zu target%s by itself; 'sonde command reconnect -r %s' "
		"picks it up",
		count, count == 1 ? "" : "s", buf_text(&dir));
}

// The first program that failed, in the order of the targets, gives the exit code.
static struct err *conclude(struct fleet *fleet)
{
	struct invocation *invocation = fleet->squad.invocation;
	struct collect *collect = &fleet->collect;
	struct census all = census_take(&fleet->squad, true, true);
	if (all.cancelled) {
		result_discard(&collect->result);
		return err_new(ERR_FAILED, "the collection was cancelled, and %s is removed",
			       collect->result.dir);
	}
	invocation->status = squad_status(&fleet->squad) == EXIT_DONE ? EXIT_DONE : EXIT_PARTIAL;
	if (all.detached) {
		detached_tell(fleet, all.detached);
		return NULL;
	}
	int exit_code = 0;
	for (size_t i = 0; i < fleet->squad.members.len; i++) {
		const struct session_outcome *outcome =
			&fleet->squad.members.at[i].standing.outcome;
		exit_code = exit_code ? exit_code : outcome->exit_code;
		collect->outcome.mid_line |= outcome->mid_line && fleet->squad.runners == 1;
	}
	collect->invocation = invocation;
	struct err *err = collect_conclude(collect);
	if (exit_code && argument(invocation->arguments, OPT_RETURN_APP_EXITCODE))
		invocation->status = exit_code;
	return err;
}

// All that the members would refuse alike is refused once, before anyone types a password.
static struct err *settings_read(struct fleet *fleet)
{
	struct squad *squad = &fleet->squad;
	fleet->invocation = *squad->invocation;
	fleet->invocation.arguments = &fleet->arguments;
	fleet->collect.invocation = &fleet->invocation;
	fleet->arguments = member_arguments(squad, squad->members.at);
	return collect_settings_read(&fleet->collect);
}

static void start(struct fleet *fleet)
{
	const struct collect *collect = &fleet->collect;
	const struct launch *launch = &collect->launch;
	if (!launch->argv->len && !launch->duration_ns && !collect->ticket.detached)
		squad_note(&fleet->squad, "sampling %s until Ctrl-C, or 'sonde command stop -r %s'",
			   launch_is_system_wide(launch) ? "the whole systems" : "the processes",
			   collect->result.dir);
	muster_go(&fleet->squad, true, collect->result.dir);
	fleet->runners_wait = true;
}

struct err *fleet_collect(struct invocation *invocation)
{
	SCOPED(fleet_deinit)
	struct fleet fleet = { .squad = { invocation, member_collect, .stay = true } };
	struct squad *squad = &fleet.squad;
	struct collect *collect = &fleet.collect;
	TRY(squad_from_targets(squad));
	TRY(settings_read(&fleet));
	if (collect->knobs.lists_knobs)
		return collect_alone(collect);
	if (collect_only_looks(collect))
		return squad_each(squad, member_look);
	TRY(result_check_free(collect->result_pattern, collect->analysis->suffix));
	TRY(squad_open(squad));
	TRY(muster(squad));
	TRY(muster_result(squad, collect));
	TRY(interrupts_catch(&collect->interrupts, collect->result.dir));
	start(&fleet);
	tend(&fleet);
	struct census runners = census_take(squad, true, false);
	if (!runners.started && !runners.cancelled) {
		result_discard(&collect->result);
		return err_new(ERR_FAILED, "no target%s gave any data; see above",
			       squad->runners < squad->members.len ? " but those watched" : "");
	}
	muster_absentees(squad, &collect->result);
	return conclude(&fleet);
}

struct err *fleet_reconnect(struct invocation *invocation)
{
	SCOPED(fleet_deinit)
	struct fleet fleet = {
		.squad = { invocation, member_reconnect, &fleet.collect.result, .stay = true },
		.arguments = *invocation->arguments,
		.invocation = *invocation,
		.collect = { invocation },
	};
	struct collect *collect = &fleet.collect;
	TRY(collect_common_read(collect));
	TRY(result_open(&collect->result, argument(invocation->arguments, OPT_RESULT_DIR)));
	TRY(squad_from_streams(&fleet.squad, &collect->result));
	if (!fleet.squad.members.len) {
		console_note(invocation->console, "the collection in %s is already over",
			     collect->result.dir);
		return collect_conclude(collect);
	}
	TRY(squad_open(&fleet.squad));
	TRY(interrupts_catch(&collect->interrupts, collect->result.dir));
	tend(&fleet);
	return conclude(&fleet);
}
