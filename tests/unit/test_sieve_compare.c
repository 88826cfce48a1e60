// Every vector comparison that this CPU can run finds exactly the blocks that were changed.
#include "proto/sieve_compare.h"
#include "tests/support/unit.h"

static void all_agree_with_the_portable_one(void **state)
{
	(void)state;
	const struct block_comparer *list;
	size_t count = block_comparers(&list);
	uint64_t seed = 6;
	assert_string_equal(list[count - 1].name, "portable");
	for (int round = 0; round < 3000; round++) {
		size_t blocks = random_below(&seed, 65);
		size_t len = blocks * SIEVE_BLOCK_BYTES;
		size_t skew = random_below(&seed, 32);
		// Exactly as long as needed, so that the sanitizer sees a read past the end.
		SCOPED_FREE uint8_t *a = mem_zalloc(len + 1, 1);
		SCOPED_FREE uint8_t *b = mem_zalloc(skew + len + 1, 1);
		uint64_t expected = 0;
		for (size_t i = 0; i < len; i++)
			a[1 + i] = b[1 + skew + i] = (uint8_t)random_next(&seed);
		for (size_t block = 0; block < blocks; block++) {
			if (random_below(&seed, 3))
				continue;
			expected |= UINT64_C(1) << block;
			a[1 + block * SIEVE_BLOCK_BYTES + random_below(&seed, SIEVE_BLOCK_BYTES)] ^=
				(uint8_t)(1U << random_below(&seed, 8));
		}
		for (size_t i = 0; i < count; i++)
			assert_int_equal(list[i].compare(a + 1, b + 1 + skew, blocks), expected);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(all_agree_with_the_portable_one) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
