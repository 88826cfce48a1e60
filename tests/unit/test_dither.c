// The periods of the two timers, and their turns.
#include "target-agent/dither.h"
#include "tests/support/unit.h"

#define SEEDS 200

static void the_mean_rate_is_the_one_asked_for(void **unused)
{
	(void)unused;
	static const uint64_t intervals_ns[] = { 12500, NS_PER_MS, NS_PER_S };
	ARRAY_EACH(interval_ns, intervals_ns) {
		for (unsigned seed = 0; seed < SEEDS; seed++) {
			uint64_t periods_ns[TIMERS_MAX];
			dither_choose_periods(*interval_ns, seed, periods_ns);
			double rates = (double)*interval_ns / (double)periods_ns[0] +
				       (double)*interval_ns / (double)periods_ns[1];
			assert_float_equal(rates, 2, 0.001);
			if (*interval_ns >= NS_PER_MS)
				assert_int_equal(
					periods_ns[0] % NS_PER_US + periods_ns[1] % NS_PER_US, 0);
			// The host leaves this margin below the kernel's limit.
			assert_true(periods_ns[1] >= *interval_ns * 5 / 6);
		}
	}
}

static void no_timer_is_faster_than_the_kernel_goes(void **unused)
{
	(void)unused;
	uint64_t periods_ns[TIMERS_MAX];
	dither_choose_periods(TIMER_PERIOD_MIN_NS, 1, periods_ns);
	assert_int_equal(periods_ns[1], TIMER_PERIOD_MIN_NS);
}

// Work fills the first 40% of each cycle. Where descriptors are short, one timer runs alone.
static void a_timer_alone_does_not_beat_with_work_at_a_round_rate(void **unused)
{
	(void)unused;
	static const uint64_t cycles_hz[] = { 10000, 8000, 4000, 2000, 1000, 500, 250, 100 };
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		uint64_t periods_ns[TIMERS_MAX];
		dither_choose_periods(NS_PER_MS, seed, periods_ns);
		ARRAY_EACH(hz, cycles_hz) {
			uint64_t cycle_ns = NS_PER_S / *hz;
			uint64_t hits = 0;
			for (uint64_t i = 0; i < 1000; i++)
				hits += i * periods_ns[0] % cycle_ns < cycle_ns * 2 / 5;
			assert_in_range(hits, 300, 500);
		}
	}
}

// A loop starts a burst every millisecond, and a timer counts only the bursts. A sample that falls
// in the last `cost_ns` of one makes it longer.
static struct slips loop_sample(uint64_t period_ns, uint64_t burst_ns, uint64_t cost_ns)
{
	struct slips slips = { 0 };
	struct rhythm rhythm = { 0 };
	uint64_t due_ns = 0; // from the start of the cycle
	for (uint64_t cycle = 0; cycle < 1000; cycle++) {
		uint64_t end_ns = burst_ns;
		for (; due_ns < end_ns; due_ns += period_ns) {
			dither_note_sample(&slips, &rhythm, cycle * NS_PER_MS + due_ns, period_ns);
			end_ns = MAX(end_ns, due_ns + cost_ns);
		}
		due_ns -= end_ns;
	}
	return slips;
}

static void a_timer_that_is_drawn_to_the_end_of_bursts_is_in_step(void **unused)
{
	(void)unused;
	// It meets every other burst, every tenth, or two points of five.
	static const uint64_t bursts_ns[] = { 545000, 109000, 437000 };
	ARRAY_EACH(burst_ns, bursts_ns) {
		struct slips slow = loop_sample(1100000, *burst_ns, 20000);
		struct slips fast = loop_sample(917000, *burst_ns, 20000);
		assert_true(dither_is_in_step(&slow, &fast));
		assert_false(dither_is_in_step(&fast, &slow));
	}
}

static void no_timer_is_in_step_with_a_busy_thread_or_uneven_sleeps(void **unused)
{
	(void)unused;
	static const uint64_t periods_ns[] = { 1190000, 862000 }; // as far apart as they get
	static const unsigned sleeps_us[] = { 1, 100000 };
	unsigned seed = 1;
	ARRAY_EACH(sleep_us, sleeps_us) {
		struct slips slips[TIMERS_MAX] = { 0 };
		struct rhythm rhythm = { 0 };
		uint64_t time_ns = 0;
		for (unsigned turn = 0; turn < 100; turn++) {
			uint64_t period_ns = periods_ns[turn % 2];
			for (uint64_t i = 0; i < 64 * NS_PER_MS / period_ns; i++) {
				time_ns +=
					period_ns + (unsigned)rand_r(&seed) % *sleep_us * NS_PER_US;
				dither_note_sample(&slips[turn % 2], &rhythm, time_ns, period_ns);
			}
		}
		assert_false(dither_is_in_step(&slips[0], &slips[1]));
		assert_false(dither_is_in_step(&slips[1], &slips[0]));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_mean_rate_is_the_one_asked_for),
		cmocka_unit_test(no_timer_is_faster_than_the_kernel_goes),
		cmocka_unit_test(a_timer_alone_does_not_beat_with_work_at_a_round_rate),
		cmocka_unit_test(a_timer_that_is_drawn_to_the_end_of_bursts_is_in_step),
		cmocka_unit_test(no_timer_is_in_step_with_a_busy_thread_or_uneven_sleeps),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
