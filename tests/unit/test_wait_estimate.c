#include <math.h>

#include "host/replay/wait_estimate.h"
#include "sonde/clock.h"
#include "target-agent/look_timer.h"
#include "tests/support/unit.h"

#define ROUNDS 40000
#define LOOK_US 10

struct step {
	uint32_t run_us, wait_us;
};

// One thread goes through the steps, each with a stack of its own, under the agent's own timer. If
// the two share a CPU, a look that is due during a run comes when that ends.
static struct wait_vec cycle_watch(const struct step *steps, size_t count, bool shares_cpu)
{
	struct wait_vec waits = { 0 };
	struct look_timer timer;
	uint64_t now_us = 1;
	look_timer_init(&timer, now_us * NS_PER_US, false);
	for (size_t i = 0, misses = 0; i < ROUNDS * count; i++) {
		const struct step *step = &steps[i % count];
		uint64_t begin_us = now_us + step->run_us;
		struct wait wait = { { begin_us, now_us = begin_us + step->wait_us },
				     .run_us = step->run_us,
				     .cause = CAUSE_BLOCKED };
		for (uint64_t at_us; (at_us = timer.due_ns / NS_PER_US) < now_us; misses = 0) {
			at_us = shares_cpu ? MAX(at_us, begin_us) : at_us;
			if (at_us >= begin_us && at_us + LOOK_US < now_us) {
				wait.role = WAIT_SAMPLED;
				wait.site = (struct wait_site){ 1 + (uint32_t)(i % count) };
			}
			look_timer_draw(&timer, (at_us + LOOK_US) * NS_PER_US, 0, misses);
		}
		misses += wait.role == WAIT_MISSED;
		VEC_PUSH(&waits, wait);
	}
	return waits;
}

static void assert_cycle(const struct step *steps, size_t count, bool shares_cpu)
{
	struct wait_vec waits = cycle_watch(steps, count, shares_cpu);
	double error_us = sqrt(waits_estimate(&waits));
	for (size_t step = 0; step < count; step++) {
		double expected_us = (double)ROUNDS * steps[step].wait_us;
		double found_us = 0;
		VEC_EACH(wait, &waits)
			found_us += wait->site.stack == 1 + step ? (double)wait_length_us(wait) : 0;
		assert_true(fabs(found_us - expected_us) <= 0.03 * expected_us);
		assert_true(fabs(found_us - expected_us) <= 2 * error_us);
	}
	VEC_FREE(&waits);
}

static void no_period_falls_in_step_with_the_looks(void **state)
{
	(void)state;
	for (uint32_t half_us = 25; half_us <= 1000; half_us = half_us * (half_us == 100 ? 5 : 2))
		assert_cycle((struct step[]){ { 0, half_us }, { 0, half_us } }, 2, false);
}

static void short_waits_keep_their_time_beside_long_ones(void **state)
{
	(void)state;
	assert_cycle((struct step[]){ { 5, 30 }, { 5, 60 }, { 5, 2000 }, { 5, 30 } }, 4, false);
}

static void a_look_that_is_put_off_favours_no_wait(void **state)
{
	(void)state;
	assert_cycle((struct step[]){ { 400, 60 }, { 5, 60 } }, 2, true);
}

// The rounds in the given seconds, if each takes `cost_ns` and misses a wait.
static double rounds_count(bool is_spare, uint64_t cost_ns, uint64_t from_s, uint64_t to_s)
{
	struct look_timer timer;
	size_t rounds = 0;
	for (look_timer_init(&timer, 0, is_spare); timer.due_ns < to_s * NS_PER_S;) {
		rounds += timer.due_ns >= from_s * NS_PER_S;
		look_timer_draw(&timer, timer.due_ns + cost_ns, cost_ns, 1);
	}
	return (double)rounds;
}

// Waits of 45 and 70 us take turns, and a late look makes every fifth short one last 70 us too.
static void a_wait_that_its_look_lengthened_stands_for_no_other(void **state)
{
	(void)state;
	struct wait_vec waits = { 0 };
	for (uint64_t i = 0; i < ROUNDS; i++) {
		uint32_t stack = 1 + i % 2;
		bool is_late = i % 10 == 0;
		bool is_seen = is_late || i % 14 < 2;
		uint64_t length_us = is_late || stack == 2 ? 70 : 45;
		VEC_PUSH(&waits, { { 100 * i, 100 * i + length_us },
				   .site = { is_seen ? stack : 0 },
				   .role = is_seen ? WAIT_SAMPLED : WAIT_MISSED,
				   .cause = CAUSE_BLOCKED,
				   .may_be_lengthened = is_late });
	}
	waits_estimate(&waits);
	for (size_t i = 0; i < waits.len; i++)
		assert_int_equal(waits.at[i].site.stack, 1 + i % 2);
	VEC_FREE(&waits);
}

static void a_long_run_is_looked_at_once_a_millisecond(void **state)
{
	(void)state;
	assert_true(rounds_count(false, 0, 0, 2) > 2 * 9000);
	assert_true(fabs(rounds_count(false, 0, 120, 130) - 10 * 1000) < 500);
}

static void many_threads_cost_a_bounded_share_of_a_cpu(void **state)
{
	(void)state;
	assert_true(rounds_count(false, 20 * NS_PER_MS, 20, 120) * 0.020 < 0.22 * 100);
	assert_true(rounds_count(true, 5 * NS_PER_MS, 20, 120) * 0.005 < 0.04 * 100);
}

static void a_wait_with_no_sample_of_its_kind_stays_unknown(void **state)
{
	(void)state;
	struct wait waits[] = {
		{ { 0, 100 }, .site = { 1, 1 }, .role = WAIT_SAMPLED },
		{ { 100, 200 } },
		{ { 200, 1200 } },
		{ { 0, 100 }, .group = 1, .pool = 1 },
	};
	waits_estimate(&(struct wait_vec){ waits, ARRAY_LEN(waits) });
	assert_true(!waits[0].is_inferred && waits[1].is_inferred && waits[1].site.object == 1);
	assert_true(!waits[2].site.stack && !waits[3].site.stack);
}

// Both stacks get a look in every tenth wait, but two of three copies of the second end too late.
static void a_stack_that_is_slow_to_copy_keeps_its_share(void **state)
{
	(void)state;
	struct wait waits[600];
	for (uint32_t i = 0; i < ARRAY_LEN(waits); i++) {
		uint32_t stack = 1 + i % 2;
		bool is_seen = i % (stack == 1 ? 20 : 60) < 2;
		waits[i] = (struct wait){ { 0, 40 },
					  .place = i % 20 < 2 ? 100 + stack : 0,
					  .site = { is_seen ? stack : 0 },
					  .role = is_seen ? WAIT_SAMPLED : WAIT_MISSED };
	}
	waits_estimate(&(struct wait_vec){ waits, ARRAY_LEN(waits) });
	size_t deep = 0;
	ARRAY_EACH(wait, waits)
		deep += wait->site.stack == 2;
	assert_int_equal(deep, ARRAY_LEN(waits) / 2);
	assert_true(waits[21].site.stack == 2 && waits[21].is_inferred);
}

static void a_woken_wait_gets_a_lock_only_from_its_own_stack(void **state)
{
	(void)state;
	struct wait waits[] = {
		{ { 0, 100 }, .site = { 1, 10 }, .role = WAIT_SAMPLED },
		{ { 100, 3100 }, .site = { 2, 20 }, .role = WAIT_SAMPLED },
		{ { 3100, 6100 }, .site = { 1 }, .role = WAIT_SAMPLED, .lacks_object = true },
		{ { 6100, 9100 }, .site = { 3 }, .role = WAIT_SAMPLED, .lacks_object = true },
	};
	waits_estimate(&(struct wait_vec){ waits, ARRAY_LEN(waits) });
	assert_int_equal(waits[2].site.object, 10);
	assert_int_equal(waits[3].site.object, 0);
}

// One stack takes three locks in turn, and the run queue sometimes holds up two waits in a row.
static void a_woken_wait_gets_the_lock_that_is_next_in_order(void **state)
{
	(void)state;
	struct wait waits[300];
	for (uint32_t i = 0; i < ARRAY_LEN(waits); i++) {
		bool is_woken = i % 30 == 3 || i % 30 == 4;
		waits[i] = (struct wait){ { 0, is_woken ? 5000 : 100 },
					  .site = { 1, is_woken ? 0 : 10 + i % 3 },
					  .role = WAIT_SAMPLED,
					  .lacks_object = is_woken };
	}
	waits_estimate(&(struct wait_vec){ waits, ARRAY_LEN(waits) });
	for (uint32_t i = 0; i < ARRAY_LEN(waits); i++)
		assert_int_equal(waits[i].site.object, 10 + i % 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_period_falls_in_step_with_the_looks),
		cmocka_unit_test(short_waits_keep_their_time_beside_long_ones),
		cmocka_unit_test(a_look_that_is_put_off_favours_no_wait),
		cmocka_unit_test(a_wait_that_its_look_lengthened_stands_for_no_other),
		cmocka_unit_test(a_long_run_is_looked_at_once_a_millisecond),
		cmocka_unit_test(many_threads_cost_a_bounded_share_of_a_cpu),
		cmocka_unit_test(a_wait_with_no_sample_of_its_kind_stays_unknown),
		cmocka_unit_test(a_stack_that_is_slow_to_copy_keeps_its_share),
		cmocka_unit_test(a_woken_wait_gets_a_lock_only_from_its_own_stack),
		cmocka_unit_test(a_woken_wait_gets_the_lock_that_is_next_in_order),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
