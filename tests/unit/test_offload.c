// The reports of computing tasks, and their times on clocks that are off and drift.
#include "host/replay/device_clock.h"
#include "proto/offload.h"
#include "sonde/clock.h"
#include "tests/support/unit.h"

#define TASKS 3000

static void reports_come_back_whole(void **state)
{
	(void)state;
	for (uint64_t seed = 1, round = 0; round < 2000; round++) {
		uint64_t numbers[OFFLOAD_NUMBERS];
		uint8_t bytes[OFFLOAD_REPORT_MAX_BYTES];
		struct offload_report report;
		ARRAY_EACH(number, numbers)
			*number = random_below(&seed, 3)
					  ? random_next(&seed) >> random_below(&seed, 64)
					  : 0;
		numbers[round % OFFLOAD_NUMBERS] |= 1;
		memcpy(&report, numbers, sizeof(report));
		size_t len = offload_report_put(bytes, &report);
		assert_false(offload_report_parse(cursor_over(bytes, len - 1), &report));
		assert_true(offload_report_parse(cursor_over(bytes, len), &report));
		assert_memory_equal(&report, numbers, sizeof(report));
	}
}

// One launch in ten is slow to reach the driver, and ends are seen late. Gives the worst
// error of a start.
static uint64_t error_ns(uint64_t seed, int64_t drift_ppm, uint64_t wait_max_ns,
			 uint64_t late_max_ns)
{
	struct device_task_vec tasks = { 0 };
	uint64_t offset_ns = random_next(&seed);
	uint64_t true_ns[TASKS];
	uint64_t found_ns[TASKS];
	uint64_t worst_ns = 0;
	for (uint64_t row = 0; row < TASKS; row++) {
		uint64_t launched_ns = (row * 7 % TASKS) * 4 * NS_PER_MS;
		uint64_t queued_ns =
			launched_ns + random_below(&seed, random_below(&seed, 10) ? 2000 : 3000000);
		uint64_t wait_ns = random_below(&seed, wait_max_ns);
		true_ns[row] = queued_ns + wait_ns;
		VEC_PUSH(&tasks, { launched_ns,
				   launched_ns - offset_ns - queued_ns -
					   (uint64_t)((int64_t)queued_ns * drift_ppm / 1000000),
				   wait_ns + (uint64_t)((int64_t)wait_ns * drift_ppm / 1000000),
				   true_ns[row] + random_below(&seed, late_max_ns), row });
	}
	device_clock_place(&tasks, found_ns);
	for (size_t row = 0; row < TASKS; row++)
		if (true_ns[row] < (uint64_t)TASKS * 4 * NS_PER_MS)
			worst_ns = MAX(worst_ns, MAX(true_ns[row], found_ns[row]) -
							 MIN(true_ns[row], found_ns[row]));
	VEC_FREE(&tasks);
	return worst_ns;
}

static void starts_are_found_despite_drift(void **state)
{
	(void)state;
	for (int64_t ppm = -90; ppm <= 90; ppm += 30) {
		assert_in_range(error_ns((uint64_t)ppm, ppm, NS_PER_MS, 5 * NS_PER_MS), 0, 10000);
		assert_in_range(error_ns((uint64_t)ppm, ppm, 2 * NS_PER_S, 5 * NS_PER_MS), 0,
				10000);
	}
}

static void a_wild_clock_is_held_between_launch_and_end(void **state)
{
	(void)state;
	assert_in_range(error_ns(1, 20000, NS_PER_MS, NS_PER_MS), 0, 3 * NS_PER_MS);
	assert_in_range(error_ns(2, -20000, NS_PER_MS, NS_PER_MS), 0, 3 * NS_PER_MS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reports_come_back_whole),
		cmocka_unit_test(starts_are_found_despite_drift),
		cmocka_unit_test(a_wild_clock_is_held_between_launch_and_end),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
