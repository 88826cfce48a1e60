// Whatever the samples, the host's shadow holds exactly the words that the sieve should keep.
#include "proto/code_map.h"
#include "proto/decoder.h"
#include "proto/encoder.h"
#include "tests/support/unit.h"

#define STACK_BASE 0x7ffe0000U
#define STACK_BYTES (96 * KIB)
#define CODE_BASE 0x400000U
#define CODE_BYTES 0x8000
#define SIGNATURE (UINT64_C(0x2a) << 48)
#define THREADS 3

static const struct sample_layout layout = { "x86_64", 1000000, 0x7, 0, 1 };

struct world {
	uint64_t seed;
	unsigned word_bytes;
	uint8_t stack[STACK_BYTES];
	struct code_map code;
	struct encoder *encoder;
	struct decoder decoder;
};

static uint64_t random_word(struct world *world)
{
	switch (random_below(&world->seed, 5)) {
	case 0:
		return CODE_BASE - 16 + random_below(&world->seed, CODE_BYTES + 32);
	case 1:
		return STACK_BASE + random_below(&world->seed, STACK_BYTES / 4) * 4;
	case 2:
		return SIGNATURE | (CODE_BASE + random_below(&world->seed, CODE_BYTES));
	default:
		return random_next(&world->seed);
	}
}

static void world_change(struct world *world)
{
	for (uint64_t changes = random_below(&world->seed, 300); changes--;) {
		uint64_t word = random_word(world);
		memcpy(world->stack + random_below(&world->seed, STACK_BYTES / world->word_bytes) *
					      world->word_bytes,
		       &word, world->word_bytes);
	}
	if (world->code.len && random_below(&world->seed, 10))
		return;
	uint64_t start = CODE_BASE + random_below(&world->seed, 7) * 0x1000;
	code_map_insert(&world->code,
			(struct code_range){ start, start + 0x2000, 0x1000, REGION(FILE),
					     1 + (uint32_t)random_below(&world->seed, 3), "/lib" });
	world->code.version++;
}

// The sieve's rule, written the slow way.
static void assert_word(struct world *world, sieved_t found, uint64_t value, uint64_t address)
{
	uint64_t stripped = value & (SIGNATURE / 0x2a - 1);
	const struct code_range *range = code_map_find(&world->code, stripped);
	if (value >= address && value <= STACK_BASE + STACK_BYTES &&
	    value % world->word_bytes == 0) {
		assert_true(found && !sieved_is_code(found));
		assert_int_equal(sieved_address(found, address, world->word_bytes), value);
	} else if (range) {
		assert_true(sieved_is_code(found));
		const struct decoded_code *code = &world->decoder.codes.at[sieved_code(found)];
		assert_int_equal(code->offset, stripped - range->start + range->offset);
		assert_int_equal(world->decoder.regions.at[code->region].id, range->id);
	} else {
		assert_int_equal(found, 0);
	}
}

static void assert_window(struct world *world, struct stack_window *window, uint64_t start,
			  uint64_t end)
{
	sieved_t word = 0;
	assert_false(stack_window_read(window, start - world->word_bytes, &word));
	assert_false(stack_window_read(window, end, &word));
	for (uint64_t address = start; address < end; address += world->word_bytes) {
		assert_true(stack_window_read(window, address, &word));
		assert_word(world, word,
			    word_load(world->stack + (address - STACK_BASE), world->word_bytes),
			    address);
	}
}

static void round_trip(struct world *world, uint64_t time_ns)
{
	uint32_t tid = (uint32_t)random_below(&world->seed, THREADS);
	struct sample_thread thread = { .serial = tid, .pid = 7, .tid = tid, .name = "name" };
	struct sieve_rules rules = { &world->code, SIGNATURE / 0x2a - 1, world->word_bytes,
				     STACK_BASE + STACK_BYTES };
	size_t offset = random_below(&world->seed, STACK_BYTES / 8) * 8;
	size_t len = random_below(&world->seed,
				  MIN(STACK_BYTES - offset, STACK_COPY_MAX_BYTES) / 8 + 1) *
		     8;
	uint64_t regs[] = { STACK_BASE + offset, world->code.at[0].start + 5, 0x6f6c6c6568 };
	uint64_t kernel[] = { ~random_below(&world->seed, 4), ~UINT64_C(9) };
	struct raw_sample sample = { time_ns,
				     (uint32_t)random_below(&world->seed, 200),
				     true,
				     regs,
				     world->stack + offset,
				     len,
				     { kernel, 2 } };
	bool peeks = !random_below(&world->seed, 8);
	Pb__Chunk chunk;
	if (peeks)
		encoder_peek(world->encoder, &thread, &rules, regs[0], sample.stack,
			     STACK_BYTES - offset);
	encoder_sample(world->encoder, &thread, &rules, &sample);
	assert_true(encoder_flush(world->encoder, &chunk));
	assert_true(decoder_load(&world->decoder, chunk.data.data, chunk.data.len));

	struct decoded_thread *decoded = decoder_next(&world->decoder);
	assert_non_null(decoded);
	assert_int_equal(decoded->tid, tid);
	assert_int_equal(decoded->cpu, sample.cpu);
	assert_int_equal(decoded->time_us, time_ns / 1000);
	assert_int_equal(world->decoder.codes.at[VEC_LAST(&decoded->kernel_chain)].offset,
			 kernel[0]);
	assert_word(world, decoded->regs[1], regs[1], UINT64_MAX);
	assert_int_equal(decoded->regs[2], 0);
	assert_window(world, &decoded->stack, regs[0], regs[0] + len);
	if (peeks)
		assert_window(world, &decoded->peeks[(decoded->peek_count - 1) % 2], regs[0],
			      STACK_BASE + STACK_BYTES);
	assert_null(decoder_next(&world->decoder));
	assert_false(world->decoder.failed);
}

static void kept_words_arrive_and_no_others(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < 6; seed++) {
		SCOPED_FREE struct world *world = MEM_NEW(struct world);
		world->seed = seed;
		world->word_bytes = seed % 2 ? 4 : 8;
		world->encoder = encoder_create(&layout, 0);
		decoder_init(&world->decoder);
		for (uint64_t turn = 1; turn <= 150; turn++) {
			world_change(world);
			round_trip(world, turn * 1000000 + random_below(&world->seed, 3000000));
			if (turn % 60)
				continue;
			encoder_restart(world->encoder);
			decoder_deinit(&world->decoder);
			decoder_init(&world->decoder);
		}
		encoder_destroy(world->encoder);
		decoder_deinit(&world->decoder);
		VEC_FREE(&world->code);
	}
}

static void unchanged_stacks_cost_next_to_nothing(void **state)
{
	(void)state;
	SCOPED_FREE struct world *world = MEM_NEW(struct world);
	struct encoder *encoder = encoder_create(&layout, 0);
	struct sieve_rules rules = { &world->code, UINT64_MAX, world->word_bytes = 8, UINT64_MAX };
	uint64_t regs[] = { STACK_BASE, CODE_BASE, 0 };
	Pb__Chunk chunk;
	for (int i = 0; i < 50; i++)
		world_change(world);
	for (uint64_t i = 0; i <= 250; i++) {
		encoder_sample(encoder, &(struct sample_thread){ 0 }, &rules,
			       &(struct raw_sample){ i * layout.period_ns, 0, false, regs,
						     world->stack, 60000 });
		if (i % 250 == 0)
			assert_true(encoder_flush(encoder, &chunk));
	}
	assert_int_equal(chunk.samples, 250);
	assert_in_range(chunk.data.len, 1, 250);
	encoder_destroy(encoder);
	VEC_FREE(&world->code);
}

static uint64_t often_zero(uint64_t *seed)
{
	return random_below(seed, 2) ? random_next(seed) >> random_below(seed, 64) : 0;
}

static void assert_extra(struct cursor bytes, const struct extra *sent)
{
	struct extra got;
	struct extra_count others[EXTRA_OTHERS_MAX];
	assert_true(extra_parse(bytes, &got, others));
	assert_int_equal(got.event, sent->event);
	assert_int_equal(got.weight, sent->weight);
	assert_int_equal(got.address, sent->address);
	assert_int_equal(got.source, sent->source);
	assert_int_equal(got.latency, sent->latency);
	assert_int_equal(got.label.left, sent->label.left);
	assert_memory_equal(got.label.at, sent->label.at, got.label.left);
	assert_int_equal(got.other_count, sent->other_count);
	for (size_t i = 0; i < got.other_count; i++) {
		assert_int_equal(others[i].event, sent->others[i].event);
		assert_int_equal(others[i].weight, sent->others[i].weight);
	}
	while (bytes.left--)
		assert_false(extra_parse(bytes, &got, others));
}

static void extras_arrive_between_plain_samples(void **state)
{
	(void)state;
	static const char label[EXTRA_LABEL_MAX_BYTES] = "[heap]";
	struct encoder *encoder = encoder_create(&layout, 0);
	const struct sieve_rules rules = { .word_bytes = 8 };
	SCOPED(decoder_deinit) struct decoder decoder;
	struct extra_count others[EXTRA_OTHERS_MAX];
	uint64_t seed = 1;
	decoder_init(&decoder);
	for (int turn = 0; turn < 300; turn++) {
		struct extra extra = { (uint32_t)random_below(&seed, 40), .others = others };
		uint64_t *numbers[] = { &extra.weight, &extra.address, &extra.source,
					&extra.latency };
		ARRAY_EACH(number, numbers)
			**number = often_zero(&seed);
		extra.label = cursor_over(label, often_zero(&seed) % (sizeof(label) + 1));
		extra.other_count = often_zero(&seed) % (EXTRA_OTHERS_MAX + 1);
		ARRAY_EACH(other, others)
			*other = (struct extra_count){ (uint32_t)turn, often_zero(&seed) };
		Pb__Chunk chunk;
		encoder_sample(encoder, &(struct sample_thread){ 0 }, &rules,
			       &(struct raw_sample){ .extra = &extra });
		encoder_sample(encoder, &(struct sample_thread){ 0 }, &rules,
			       &(struct raw_sample){ 0 });
		assert_true(encoder_flush(encoder, &chunk));
		assert_int_equal(chunk.samples, 1 + extra_is_sample(extra.event));
		assert_true(decoder_load(&decoder, chunk.data.data, chunk.data.len));
		assert_extra(decoder_next(&decoder)->extra, &extra);
		assert_int_equal(decoder_next(&decoder)->extra.left, 0);
	}
	encoder_destroy(encoder);
}

// How many entries arrive of a chain of two, whose second frame record is at `outer`.
static size_t chain_sent(uint64_t top, uint64_t outer)
{
	SCOPED(decoder_deinit) struct decoder decoder;
	struct code_range range = { CODE_BASE, CODE_BASE + CODE_BYTES, 0, REGION(FILE), 1, "/lib" };
	struct sieve_rules rules = { &(struct code_map){ &range, 1, 1, 1 }, UINT64_MAX, 8, top };
	uint64_t stack[8] = { 0, 0, outer, CODE_BASE + 1, 0, CODE_BASE + 2 };
	uint64_t regs[] = { STACK_BASE, CODE_BASE, STACK_BASE + 16 };
	uint64_t chain[] = { CODE_BASE, CODE_BASE + 1, CODE_BASE + 2, 12345 };
	struct encoder *encoder = encoder_create(&layout, 0);
	Pb__Chunk chunk;
	decoder_init(&decoder);
	encoder_sample(encoder, &(struct sample_thread){ 0 }, &rules,
		       &(struct raw_sample){ .regs = regs,
					     .stack = (const uint8_t *)stack,
					     .stack_bytes = sizeof(stack),
					     .user_chain = { chain, ARRAY_LEN(chain) } });
	assert_true(encoder_flush(encoder, &chunk));
	assert_true(decoder_load(&decoder, chunk.data.data, chunk.data.len));
	encoder_destroy(encoder);
	return decoder_next(&decoder)->user_chain.len;
}

static void chain_is_left_out_only_if_the_copy_has_it_all(void **state)
{
	(void)state;
	assert_int_equal(chain_sent(STACK_BASE + 64, STACK_BASE + 32), 0);
	assert_int_equal(chain_sent(STACK_BASE + 128, STACK_BASE + 32), 2); // the copy is cut
	assert_int_equal(chain_sent(UINT64_MAX, STACK_BASE + 32), 2);
	assert_int_equal(chain_sent(STACK_BASE + 64, STACK_BASE - 4096), 2); // another stack
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(chain_is_left_out_only_if_the_copy_has_it_all),
		cmocka_unit_test(kept_words_arrive_and_no_others),
		cmocka_unit_test(extras_arrive_between_plain_samples),
		cmocka_unit_test(unchanged_stacks_cost_next_to_nothing),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
