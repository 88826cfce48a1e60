#include "target-agent/dither.h"

#include <poll.h>

#include "sonde/clock.h"
#include "target-agent/threads.h"

// How far the two rates are from their mean, in parts of WHOLE.
#define WHOLE 10000
#define SPREAD_MIN 400
#define SPREAD_MAX 1600
// Work at a round rate, up to this many times the sampling rate, is kept this far out of step.
#define MULTIPLE_MAX 10
#define CLEARANCE 400

// The mean length of a turn. A short run needs many, and a long one has them anyway.
#define FIRST_TURN_PERIODS 16
#define LAST_TURN_PERIODS 64
#define TURNS_TO_LENGTHEN 4
// Ending a turn interrupts a CPU for every task that has the timers. Turns are made at least this
// many times as long as that takes.
#define REST_FACTOR 400
#define COST_SMOOTHING 8
#define TURNS_BETWEEN_CHECKS 32

static bool is_clear_of_round_rates(unsigned rate)
{
	for (unsigned multiple = 1; multiple <= MULTIPLE_MAX; multiple++)
		if ((multiple * WHOLE * WHOLE / rate + CLEARANCE) % WHOLE < 2 * CLEARANCE)
			return false;
	return true;
}

void dither_choose_periods(uint64_t interval_ns, unsigned seed, uint64_t periods_ns[TIMERS_MAX])
{
	unsigned spread;
	do
		spread = SPREAD_MIN + (unsigned)rand_r(&seed) % (SPREAD_MAX - SPREAD_MIN);
	while (!is_clear_of_round_rates(WHOLE - spread) ||
	       !is_clear_of_round_rates(WHOLE + spread));
	// With whole microseconds, the times that reports print add up exactly.
	uint64_t unit_ns = interval_ns >= NS_PER_MS ? NS_PER_US : 1;
	uint64_t slow_ns = interval_ns * WHOLE / (WHOLE - spread) / unit_ns * unit_ns;
	uint64_t fast_ns = interval_ns * slow_ns / (2 * slow_ns - interval_ns);
	periods_ns[0] = slow_ns;
	periods_ns[1] = MAX((fast_ns + unit_ns / 2) / unit_ns * unit_ns, TIMER_PERIOD_MIN_NS);
}

// Adds the CPUs that had samples since the last call, and gives their number.
static size_t busy_cpus_find(const struct ring_vec *rings, uint64_t *heads, struct cpu_mask *busy)
{
	size_t count = 0;
	for (size_t i = 0; i < rings->len; i++) {
		uint64_t head = __atomic_load_n(&rings->at[i].meta->data_head, __ATOMIC_RELAXED);
		if (head != heads[i]) {
			cpus_add(busy, rings->at[i].cpu);
			count++;
		}
		heads[i] = head;
	}
	return count;
}

static void *dither_run(void *argument)
{
	const struct dither *dither = argument;
	struct events *events = dither->events;
	SCOPED_FREE uint64_t *heads = mem_zalloc(events->samplers.len, sizeof(*heads));
	unsigned seed = (unsigned)clock_now_ns();
	uint64_t turn_ns = 0;
	uint64_t cost_ns = 0; // for one CPU
	struct cpu_mask changed = { 0 };
	thread_favor();
	for (uint64_t turn = 0;; turn++) {
		uint64_t periods =
			MIN(FIRST_TURN_PERIODS + turn / TURNS_TO_LENGTHEN, LAST_TURN_PERIODS);
		// Both timers get the same time, so that samples come at the stated rate.
		if (turn % TIMERS_MAX == 0)
			turn_ns = MAX(periods * events->plan->period_ns, REST_FACTOR * cost_ns) *
				  (WHOLE / 2 + (unsigned)rand_r(&seed) % WHOLE) / WHOLE;
		struct timespec wait = { (time_t)(turn_ns / NS_PER_S), (long)(turn_ns % NS_PER_S) };
		if (ppoll(&(struct pollfd){ dither->stop_fd, POLLIN, 0 }, 1, &wait, NULL) > 0)
			return NULL;

		// A task that was forked during a change may have missed it, so it is repeated.
		struct cpu_mask repeated = changed;
		changed = (struct cpu_mask){ 0 };
		size_t count = busy_cpus_find(&events->samplers, heads, &changed);
		uint64_t before_ns = thread_cpu_ns();
		events_change_timers(events, &changed,
				     turn % TURNS_BETWEEN_CHECKS ? &repeated : NULL);
		cost_ns += (thread_cpu_ns() - before_ns) / MAX(count, 1) / COST_SMOOTHING -
			   cost_ns / COST_SMOOTHING;
	}
}

int dither_start(struct dither *dither, struct events *events, int stop_fd)
{
	*dither = (struct dither){ events, .stop_fd = stop_fd };
	int failure = thread_start(&dither->thread, dither_run, dither);
	if (failure)
		dither->events = NULL;
	return failure;
}

void dither_join(struct dither *dither)
{
	if (dither->events)
		pthread_join(dither->thread, NULL);
	dither->events = NULL;
}
