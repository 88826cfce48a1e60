#include "target-agent/pace.h"
#include "tests/support/unit.h"

// What a link carries in some round trips, if it takes `most` bytes in each.
static uint64_t carried(uint64_t round_trip_ms, unsigned round_trips, uint64_t most,
			uint64_t *longest_queue)
{
	struct pace pace = { 0 };
	uint64_t sent = 0;
	*longest_queue = 0;
	for (uint64_t trip = 0; trip < round_trips; trip++) {
		uint64_t now_ns = NS_PER_S + trip * round_trip_ms * NS_PER_MS;
		sent += pace_room(&pace, sent, now_ns);
		sent += pace_room(&pace, sent, now_ns); // the agent asks at every turn
		*longest_queue = MAX(*longest_queue, sent - pace.arrived);
		pace.arrived = MIN(sent, pace.arrived + most);
	}
	return pace.arrived;
}

static void a_fast_long_link_is_filled_in_three_round_trips(void **unused)
{
	(void)unused;
	uint64_t queue;
	assert_true(carried(50, 3, UINT32_MAX, &queue) >= 2 * MIB);
}

static void a_slow_long_link_is_filled_and_not_flooded(void **unused)
{
	(void)unused;
	const uint64_t bytes_per_trip = 5000; // 100 kB/s
	uint64_t queue;
	assert_int_equal(carried(50, 200, bytes_per_trip, &queue), 200 * bytes_per_trip);
	assert_true(queue <= 22 * bytes_per_trip);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_fast_long_link_is_filled_in_three_round_trips),
		cmocka_unit_test(a_slow_long_link_is_filled_and_not_flooded),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
