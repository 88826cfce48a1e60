#include "target-agent/worker.h"

#include <sys/eventfd.h>

#include "sonde/clock.h"
#include "sonde/io.h"
#include "target-agent/lane.h"

#define FLUSH_INTERVAL_NS (250 * NS_PER_MS)
#define IDLE_WAKE_MS 50
// While only other processes start and map files, their records are read in batches.
#define STRANGERS_MANY 64
#define SOON_MS 4

struct worker {
	pthread_t thread;
	VEC(struct ring *) rings;
	struct lane lane;
};

// The ring whose next record is the oldest; NULL when all are empty.
static struct ring *ring_oldest(const struct worker *worker)
{
	struct ring *oldest = NULL;
	uint64_t oldest_ns = UINT64_MAX;
	for (size_t i = 0; i < worker->rings.len; i++) {
		struct ring *ring = worker->rings.at[i];
		struct perf_sample_head head;
		if (!ring_peek(ring, &head, sizeof(head)))
			continue;
		uint32_t type = head.header.type;
		if (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE ||
		    type == PERF_RECORD_MMAP)
			head.time_ns = ring_record_time(ring);
		else if (type != PERF_RECORD_SAMPLE)
			return ring;
		if (!oldest || head.time_ns < oldest_ns) {
			oldest = ring;
			oldest_ns = head.time_ns;
		}
	}
	return oldest;
}

static void drain(struct worker *worker, bool is_last)
{
	struct lane *lane = &worker->lane;
	uint64_t began_ns = clock_now_ns();
	for (size_t i = 0; i < worker->rings.len; i++)
		ring_refresh(worker->rings.at[i]);
	uint64_t settled_ns = lane_round_begin(lane, began_ns);
	for (struct ring *ring; (ring = ring_oldest(worker));)
		lane_take(lane, ring);
	lane_round_end(lane, is_last ? UINT64_MAX : settled_ns);
}

// Until something is readable or the lane's next look is due, and for at most `most_ms`.
static void sleep_on(const struct lane *lane, struct pollfd *fds, size_t count, unsigned most_ms)
{
	if (!lane->context->plan->waits)
		most_ms = peek_pace_ms(&lane->peek_pace, lane->round_ns, most_ms);
	uint64_t due_ns = lane_look_due_ns(lane);
	uint64_t now_ns = clock_now_ns();
	uint64_t ns = MIN(due_ns - MIN(due_ns, now_ns), most_ms * NS_PER_MS);
	ppoll(fds, count, &(struct timespec){ .tv_nsec = (long)ns }, NULL);
}

static void *worker_run(void *argument)
{
	struct worker *worker = argument;
	struct lane *lane = &worker->lane;
	thread_favor();
	if (lane->context->plan->waits) {
		look_timer_init(&lane->look_timer, clock_now_ns(),
				lane->context->groups->switches_have_stacks &&
					!lane->context->plan->preemption_unflagged);
		look_timer_sharpen();
	}
	VEC(struct pollfd) fds = { 0 };
	VEC_PUSH(&fds, { lane->context->stop_fd, POLLIN, 0 });
	VEC_PUSH(&fds, { lane->wake_fd, POLLIN, 0 });
	for (size_t i = 0; i < worker->rings.len; i++)
		VEC_PUSH(&fds, { worker->rings.at[i]->fd, POLLIN, 0 });
	size_t own_fds = fds.len;
	if (lane->number == 0)
		VEC_EACH(ring, lane->context->sideband->rings)
			VEC_PUSH(&fds, { ring->fd, POLLIN, 0 });

	uint64_t strangers = 0;
	for (bool stopping = false; !stopping;) {
		uint64_t before = strangers;
		strangers = __atomic_load_n(&lane->context->sideband->strangers, __ATOMIC_RELAXED);
		// Events are applied in the next round, and a JIT's files must be found while it
		// lives.
		bool is_crowded = lane->number == 0 && strangers > MAX(before, STRANGERS_MANY);
		bool has_events = lane->number == 0 && lane->pending.len;
		sleep_on(lane, fds.at, is_crowded ? own_fds : fds.len,
			 is_crowded || has_events ? SOON_MS : IDLE_WAKE_MS);
		stopping = fds.at[0].revents;
		if (fds.at[1].revents)
			eventfd_read(lane->wake_fd, &(eventfd_t){ 0 });
		drain(worker, stopping);
		if (!stopping)
			lane_look(lane);
		if (stopping || clock_now_ns() - lane->flushed_ns >= FLUSH_INTERVAL_NS)
			lane_flush(lane);
	}
	VEC_FREE(&fds);
	return NULL;
}

static void worker_destroy(struct worker *worker)
{
	lane_deinit(&worker->lane);
	VEC_FREE(&worker->rings);
	free(worker);
}

struct worker *worker_start(struct worker_context *context, uint32_t lane, struct ring *rings,
			    size_t count)
{
	struct worker *worker = MEM_NEW(struct worker);
	lane_init(&worker->lane, context, lane);
	for (size_t i = 0; i < count; i++) {
		// A switch's stack comes before the switch, so its ring is refreshed after that
		// one.
		struct ring *of_cpu[] = { &rings[i],
					  ring_of_cpu(&context->events->switches, rings[i].cpu),
					  ring_of_cpu(&context->events->extras, rings[i].cpu) };
		ARRAY_EACH(ring, of_cpu)
			if (*ring)
				VEC_PUSH(&worker->rings, *ring);
	}
	int failure = thread_start(&worker->thread, worker_run, worker);
	if (!failure)
		return worker;
	worker_destroy(worker);
	errno = failure;
	return NULL;
}

void worker_join(struct worker *worker)
{
	pthread_join(worker->thread, NULL);
	worker_destroy(worker);
}
