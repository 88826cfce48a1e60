// Each container against a plain array that does the same the slow way.
#include "proto/code_map.h"
#include "sonde/buf.h"
#include "sonde/cursor.h"
#include "sonde/map.h"
#include "tests/support/unit.h"

static void map_follows_an_array(void **state)
{
	(void)state;
	SCOPED(map_deinit) struct map map = { 0 };
	uint64_t model[500] = { 0 };
	for (uint64_t seed = 1, turn = 1; turn < 50000; turn++) {
		uint64_t key = random_below(&seed, ARRAY_LEN(model));
		assert_int_equal(map_get(&map, key / 7, key % 7), model[key]);
		model[key] = random_below(&seed, 2) ? turn : 0;
		if (model[key])
			map_claim(&map, key / 7, key % 7)->value = turn;
		else
			map_remove(&map, key / 7, key % 7);
	}
}

static void code_map_follows_an_array(void **state)
{
	(void)state;
	struct code_map map = { 0 };
	struct {
		uint32_t id;
		uint64_t offset;
	} model[64] = { 0 };
	for (uint64_t seed = 2, turn = 0; turn < 5000; turn++) {
		uint64_t start = random_below(&seed, ARRAY_LEN(model) - 8);
		struct code_range range = { start,
					    start + 1 + random_below(&seed, 8),
					    start + random_below(&seed, 2),
					    REGION(FILE),
					    1 + (uint32_t)random_below(&seed, 2),
					    NULL };
		code_map_insert(&map, range);
		for (uint64_t at = range.start; at < range.end; at++) {
			model[at].id = range.id;
			model[at].offset = range.offset + at - range.start;
		}
		for (uint64_t at = 0; at < ARRAY_LEN(model); at++) {
			const struct code_range *found = code_map_find(&map, at);
			assert_int_equal(found ? found->id : 0, model[at].id);
			assert_int_equal(found ? found->offset + at - found->start : 0,
					 model[at].offset);
		}
	}
	VEC_FREE(&map);
}

static void varints_come_back_and_short_ones_fail(void **state)
{
	(void)state;
	for (uint64_t seed = 3, turn = 0; turn < 5000; turn++) {
		SCOPED_BUF struct buf bytes = { 0 };
		uint64_t value = random_next(&seed) >> turn % 64;
		buf_put_varint(&bytes, zigzag_encode(value));
		struct cursor whole = cursor_over(bytes.at, bytes.len);
		struct cursor cut = cursor_over(bytes.at, bytes.len - 1);
		assert_int_equal(zigzag_decode(cursor_varint(&whole)), value);
		assert_false(whole.failed || whole.left);
		assert_true(cursor_varint(&cut) == 0 && cut.failed);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(map_follows_an_array),
		cmocka_unit_test(code_map_follows_an_array),
		cmocka_unit_test(varints_come_back_and_short_ones_fail),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
