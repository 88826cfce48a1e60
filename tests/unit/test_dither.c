// The periods of the two timers.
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_mean_rate_is_the_one_asked_for),
		cmocka_unit_test(no_timer_is_faster_than_the_kernel_goes),
		cmocka_unit_test(a_timer_alone_does_not_beat_with_work_at_a_round_rate),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
