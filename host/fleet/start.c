#include "host/fleet/start.h"

#include "host/result/origin.h"
#include "sonde/clock.h"

// A target may take this long to answer, over a later step, and over all of them; or else some
// times as long as most of the others took in all.
#define ANSWER_LIMIT_NS (10 * NS_PER_S)
#define STEP_LIMIT_NS (30 * NS_PER_S)
#define START_LIMIT_NS (60 * NS_PER_S)
#define TIMES_THE_USUAL 4
#define DELAY_MAX_NS (500 * NS_PER_MS)

static int time_compare(const void *a, const void *b)
{
	return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

// The median time that the ready members took.
static uint64_t usual_ns(const struct squad *squad)
{
	struct u64_vec times = { 0 };
	for (size_t i = 0; i < squad->members.len; i++) {
		const struct member *member = &squad->members.at[i];
		if (member->state == MEMBER_READY)
			VEC_PUSH(&times,
				 member->ready_ns - MIN(member->ready_ns, member->started_ns));
	}
	VEC_SORT(&times, time_compare);
	uint64_t median_ns = times.len ? times.at[times.len / 2] : 0;
	VEC_FREE(&times);
	return median_ns;
}

static size_t runners_in(const struct squad *squad, enum member_state state)
{
	size_t count = 0;
	for (size_t i = 0; i < squad->runners; i++)
		count += squad->members.at[i].state == state;
	return count;
}

static uint64_t deadline_ns(const struct member *member, uint64_t fair_ns, uint64_t given_ns)
{
	if (given_ns)
		return member->started_ns + given_ns;
	if (!member->alive_ns)
		return member->started_ns + MAX(ANSWER_LIMIT_NS, fair_ns);
	return MIN(member->alive_ns + MAX(STEP_LIMIT_NS, fair_ns),
		   member->started_ns + MAX(START_LIMIT_NS, fair_ns));
}

// Nobody is left out while there is nothing to start.
static void stragglers_dismiss(struct squad *squad, uint64_t given_ns)
{
	if (!runners_in(squad, MEMBER_READY))
		return;
	uint64_t fair_ns = TIMES_THE_USUAL * usual_ns(squad);
	uint64_t now_ns = clock_now_ns();
	for (size_t i = 0; i < squad->next; i++) {
		struct member *member = &squad->members.at[i];
		if (member->state != MEMBER_BUSY || now_ns < deadline_ns(member, fair_ns, given_ns))
			continue;
		squad_dismiss(squad, member,
			      str_format("it %s in %.0f s, so the others start without it; check "
					 "the machine and its link, or raise -start-timeout",
					 member->alive_ns ? "did not get ready" : "did not answer",
					 ns_to_s(now_ns - member->started_ns)));
	}
}

static bool is_busy(const struct member *member)
{
	return member->state == MEMBER_BUSY;
}

struct err *start_gather(struct squad *squad, uint64_t given_ns)
{
	while (squad->counts[MEMBER_WAITING] + squad->counts[MEMBER_BUSY] &&
	       runners_in(squad, MEMBER_DONE) < squad->runners) {
		squad_step(squad, -1);
		stragglers_dismiss(squad, given_ns);
		SCOPED_FREE char *names = squad_names(squad, is_busy);
		console_status(squad->console, "%zu of %zu targets are ready%s%s",
			       squad->counts[MEMBER_READY], squad->members.len,
			       *names ? "; connecting to " : "", names);
	}
	known_answers_deinit(&squad->answers);
	if (runners_in(squad, MEMBER_READY))
		return NULL;
	return err_new(ERR_FAILED, "no target%s is ready, so nothing was started; see above",
		       squad->runners < squad->members.len ? " but those to watch" : "");
}

// It borrows from the member.
static struct origin origin_of(const struct member *member)
{
	return (struct origin){ .host = member->label,
				.rank = RANK_NONE,
				.role = member->watched ? ROLE_WATCHED : ROLE_PROGRAM,
				.failure = member->failure };
}

struct err *start_claim_streams(struct squad *squad, struct result *result)
{
	squad_relabel(squad);
	struct err *err = NULL;
	for (size_t i = 0; i < squad->members.len && !err; i++) {
		SCOPED(result_close) struct result stream = { 0 };
		struct origin origin = origin_of(&squad->members.at[i]);
		err = result_claim_stream(&stream, result, squad->members.at[i].stream);
		if (!err)
			err = origin_save(&origin, &stream);
	}
	if (err)
		result_discard(result);
	return err;
}

void start_record_absent(const struct squad *squad, const struct result *result)
{
	for (size_t i = 0; i < squad->members.len; i++) {
		const struct member *member = &squad->members.at[i];
		if (member->state != MEMBER_DONE || member->standing.outcome.started)
			continue;
		SCOPED(result_close) struct result stream = { 0 };
		struct origin origin = origin_of(member);
		result_open_stream(&stream, result, member->stream);
		unlink(stream.stream_path);
		unlink(stream.receipt_path);
		unlink(stream.ticket_path);
		unlink(stream.reserve_path);
		err_destroy(
			origin_save(&origin, &stream)); // without it, the reason is just unknown
	}
}

void start_order(const struct squad *squad, bool watched, const char *result_dir)
{
	const struct member *first = squad->members.at + (watched ? squad->runners : 0);
	const struct member *end =
		squad->members.at + (watched ? squad->members.len : squad->runners);
	uint64_t delay_ns = 0;
	for (const struct member *member = first; member < end; member++)
		if (member->state == MEMBER_READY)
			delay_ns = MAX(delay_ns, member->standing.delay_ns);
	uint64_t due_ns = clock_now_ns() + MIN(delay_ns, DELAY_MAX_NS);
	for (const struct member *member = first; member < end; member++)
		if (member->state == MEMBER_READY)
			dispatch_send(member->fd, DISPATCH_GO, due_ns, NULL, result_dir);
}
