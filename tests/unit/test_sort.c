// The radix sort orders any keys, and keeps equal ones in their order.
#include "host/base/sort.h"
#include "tests/support/unit.h"

static void sorts_stably(void **state)
{
	(void)state;
	uint64_t seed = 11;
	for (int round = 0; round < 200; round++) {
		struct {
			uint64_t key, place;
		} items[300];
		uint64_t keys[ARRAY_LEN(items)];
		size_t count = random_below(&seed, ARRAY_LEN(items));
		uint64_t mask = random_next(&seed) >> random_below(&seed, 64)
							      << random_below(&seed, 64);
		for (size_t i = 0; i < count; i++) {
			items[i].key = keys[i] = random_next(&seed) | ~mask;
			items[i].place = i;
		}
		sort_by_key(items, count, sizeof(*items));
		for (size_t i = 0; i < count; i++) {
			assert_int_equal(items[i].key, keys[items[i].place]);
			assert_true(!i || items[i - 1].key < items[i].key ||
				    (items[i - 1].key == items[i].key &&
				     items[i - 1].place < items[i].place));
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(sorts_stably) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
