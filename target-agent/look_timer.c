#include "target-agent/look_timer.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sonde/clock.h"

// Mean gaps between rounds.
#define GAP_MIN_NS (100 * NS_PER_US)
#define GAP_QUIET_NS NS_PER_MS
#define GAP_SPARE_NS (10 * NS_PER_MS)
#define GAP_MAX_NS (200 * NS_PER_MS)
#define GAP_PER_COST 4
#define SPARE_GAP_PER_COST 32
// A long run gets a large sample at any rate, so from here on the least gap grows with the rounds.
#define ROUNDS_AT_GAP_MIN 20000
// The rate must follow a program's phases, and not its single waits.
#define MISSES_FOR_GAP_MIN UINT64_C(100)
#define DECAY_INTERVAL_NS (100 * NS_PER_MS)
#define COST_ROUNDS 64
#define STEPS_PER_GAP 16
#define SLICE_NS (100 * NS_PER_US)

void look_timer_init(struct look_timer *timer, uint64_t now_ns, bool is_spare)
{
	*timer = (struct look_timer){ .random = now_ns,
				      .misses = MISSES_FOR_GAP_MIN,
				      .decayed_ns = now_ns,
				      .is_spare = is_spare };
}

static uint32_t random_next(struct look_timer *timer)
{
	timer->random = timer->random * 6364136223846793005ULL + 1442695040888963407ULL;
	return (uint32_t)(timer->random >> 32);
}

static uint64_t mean_gap_ns(const struct look_timer *timer)
{
	uint64_t least_ns = MAX(GAP_MIN_NS, GAP_MIN_NS / ROUNDS_AT_GAP_MIN * timer->hurried_rounds);
	uint64_t wanted_ns = GAP_MIN_NS * MISSES_FOR_GAP_MIN / (timer->misses + 1);
	wanted_ns = timer->is_spare ? GAP_SPARE_NS : MIN(MAX(wanted_ns, least_ns), GAP_QUIET_NS);
	uint64_t cheap_ns = timer->cost_ns * (timer->is_spare ? SPARE_GAP_PER_COST : GAP_PER_COST);
	return MIN(MAX(wanted_ns, cheap_ns), GAP_MAX_NS);
}

void look_timer_draw(struct look_timer *timer, uint64_t now_ns, uint64_t cost_ns, uint64_t misses)
{
	for (; now_ns - timer->decayed_ns >= DECAY_INTERVAL_NS;
	     timer->decayed_ns += DECAY_INTERVAL_NS)
		timer->misses = timer->misses * 7 / 8;
	timer->misses = MIN(timer->misses + misses, 2 * MISSES_FOR_GAP_MIN);
	timer->cost_ns = (timer->cost_ns * (COST_ROUNDS - 1) + cost_ns) / COST_ROUNDS;
	uint64_t gap_ns = mean_gap_ns(timer);
	timer->hurried_rounds += gap_ns < GAP_QUIET_NS;
	// Each step is as likely as any other to be the last, which makes the gap exponential.
	uint64_t step_ns = gap_ns / STEPS_PER_GAP;
	timer->due_ns = now_ns + random_next(timer) % step_ns;
	while (random_next(timer) % STEPS_PER_GAP)
		timer->due_ns += step_ns;
}

void look_timer_sharpen(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime_ns, deadline_ns, period_ns;
	} attr = { sizeof(attr), SCHED_OTHER, .nice = getpriority(PRIO_PROCESS, 0),
		   .runtime_ns = SLICE_NS };
	prctl(PR_SET_TIMERSLACK, 1);
	// Since Linux 6.12, a short slice gets a thread its CPU sooner, at the same share.
	if (syscall(SYS_sched_getscheduler, 0) == SCHED_OTHER)
		syscall(SYS_sched_setattr, 0, &attr, 0);
}
