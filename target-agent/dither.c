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

// Gaps that differ by this much, and a small part of the period, are no longer even.
#define JITTER_NS (40 * NS_PER_US)
#define JITTER_DIVISOR 32
#define ONE_SLIP UINT64_C(256) // in struct slips
#define SLIPS_BY_CHANCE 3
#define TURNS_REMEMBERED 64 // of each timer
// A timer that is in step keeps this part of its turn, and the other gets the rest.
#define IN_STEP_DIVISOR 16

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

// A gap is compared with the last but one, so that two points of a loop, met in turn, count too.
void dither_note_sample(struct slips *slips, struct rhythm *rhythm, uint64_t time_ns,
			uint64_t period_ns)
{
	uint64_t gap_ns = time_ns - rhythm->time_ns;
	uint64_t jitter_ns = JITTER_NS + period_ns / JITTER_DIVISOR;
	uint64_t before = rhythm->period_ns == period_ns ? rhythm->count : 0;
	if (before > ARRAY_LEN(rhythm->gaps_ns)) {
		__atomic_add_fetch(&slips->watched_ns, period_ns, __ATOMIC_RELAXED);
		if (gap_ns - rhythm->gaps_ns[1] + jitter_ns > 2 * jitter_ns)
			__atomic_add_fetch(&slips->count, ONE_SLIP, __ATOMIC_RELAXED);
	}
	*rhythm = (struct rhythm){ time_ns, { gap_ns, rhythm->gaps_ns[0] }, period_ns, before + 1 };
}

// In equal times, preemption and uneven sleeps give a timer at most 7/5 of the slips of the other.
bool dither_is_in_step(const struct slips *own, const struct slips *other)
{
	uint64_t ratio = own->watched_ns * ONE_SLIP / (other->watched_ns + 1);
	uint64_t expected =
		(MAX(other->count / ONE_SLIP, SLIPS_BY_CHANCE) - SLIPS_BY_CHANCE) * ratio;
	return (own->count + SLIPS_BY_CHANCE * ONE_SLIP) * 7 / 5 < expected;
}

static uint64_t fade(uint64_t *sum)
{
	return __atomic_sub_fetch(sum, __atomic_load_n(sum, __ATOMIC_RELAXED) / TURNS_REMEMBERED,
				  __ATOMIC_RELAXED);
}

// Gives TIMERS_MAX if none is.
static unsigned timer_in_step(struct slips *slips)
{
	struct slips seen[TIMERS_MAX];
	unsigned timer = 0;
	for (unsigned i = 0; i < TIMERS_MAX; i++)
		seen[i] = (struct slips){ fade(&slips[i].count), fade(&slips[i].watched_ns) };
	while (timer < TIMERS_MAX && !dither_is_in_step(&seen[timer], &seen[!timer]))
		timer++;
	return timer;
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
	struct dither *dither = argument;
	struct events *events = dither->events;
	SCOPED_FREE uint64_t *heads = mem_zalloc(events->samplers.len, sizeof(*heads));
	unsigned seed = (unsigned)clock_now_ns();
	uint64_t even_ns = 0;
	unsigned in_step = TIMERS_MAX;
	uint64_t cost_ns = 0; // for one CPU
	struct cpu_mask changed = { 0 };
	thread_favor();
	for (uint64_t turn = 0;; turn++) {
		uint64_t periods =
			MIN(FIRST_TURN_PERIODS + turn / TURNS_TO_LENGTHEN, LAST_TURN_PERIODS);
		unsigned timer = turn % TIMERS_MAX;
		// With the same time for both timers, samples come at the stated rate.
		if (!timer) {
			even_ns = MAX(periods * events->plan->period_ns, REST_FACTOR * cost_ns) *
				  (WHOLE / 2 + (unsigned)rand_r(&seed) % WHOLE) / WHOLE;
			in_step = timer_in_step(dither->slips);
		}
		uint64_t turn_ns = in_step == TIMERS_MAX ? even_ns : even_ns / IN_STEP_DIVISOR;
		if (in_step == !timer)
			turn_ns = 2 * even_ns - turn_ns;
		struct timespec wait = { (time_t)(turn_ns / NS_PER_S), (long)(turn_ns % NS_PER_S) };
		if (ppoll(&(struct pollfd){ dither->stop_fd, POLLIN, 0 }, 1, &wait, NULL) > 0)
			return NULL;

		// A task that was forked during a change may have missed it, so it is repeated.
		struct cpu_mask repeated = changed;
		// A short turn may have had no sample on a busy CPU.
		if (in_step != timer)
			changed = (struct cpu_mask){ 0 };
		size_t count = busy_cpus_find(&events->samplers, heads, &changed);
		uint64_t before_ns = thread_cpu_ns();
		events_change_timers(events, !timer, &changed,
				     turn % TURNS_BETWEEN_CHECKS ? &repeated : NULL);
		cost_ns += (thread_cpu_ns() - before_ns) / MAX(count, 1) / COST_SMOOTHING -
			   cost_ns / COST_SMOOTHING;
	}
}

int dither_start(struct dither *dither, struct events *events, int stop_fd)
{
	dither->events = events;
	dither->stop_fd = stop_fd;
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
