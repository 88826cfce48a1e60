#include "proto/encoder.h"

#include <zstd.h>

#include "proto/message.h"
#include "sonde/clock.h"

#define CHUNK_TARGET_BYTES (256 * KIB)
#define OWN_BLOCK_BYTES 400	   // a column this long pays for a table of its own
#define SEGMENT_TARGET_ITEMS 16384 // segments are what the host unwinds in parallel
// 8 MiB of shadows, unless one deep stack needs more: restarting would not make that smaller.
#define SHADOW_TARGET_PAGES 1024

// Each sample is coded against its thread's previous one.
struct thread_state {
	struct sample_thread thread;
	unsigned word_bytes, peeks;
	uint32_t cpu;
	uint64_t time_us, sp, end;
	sieved_t regs[REGS_MAX];
	struct u32_vec kernel_chain, user_chain;
};

struct encoder {
	struct sample_layout layout;
	uint32_t lane, segment, chunk_index, chunk_samples, segment_items;
	struct buf columns[COLUMN_COUNT], plain, packed;
	ZSTD_CCtx *zstd;
	struct dictionary dictionary;
	struct sieve sieve;
	struct map thread_index;
	VEC(struct thread_state) threads;
	size_t threads_sent, peek_pages;
	struct u32_vec chain;
};

struct encoder *encoder_create(const struct sample_layout *layout, uint32_t lane)
{
	struct encoder *encoder = MEM_NEW(struct encoder);
	struct buf *columns = encoder->columns;
	encoder->layout = *layout;
	encoder->lane = lane;
	encoder->dictionary.region_column = &columns[COLUMN_CODE_REGION];
	encoder->dictionary.offset_column = &columns[COLUMN_CODE_OFFSET];
	sieve_init(&encoder->sieve, &encoder->dictionary, columns);
	encoder->zstd = mem_check(ZSTD_createCCtx());
	ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_compressionLevel, 1);
	ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_windowLog, CODEC_WINDOW_LOG);
	ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_hashLog, 11);
	return encoder;
}

static void threads_clear(struct encoder *encoder)
{
	VEC_EACH(state, &encoder->threads) {
		VEC_FREE(&state->kernel_chain);
		VEC_FREE(&state->user_chain);
	}
	encoder->threads.len = encoder->threads_sent = 0;
	map_clear(&encoder->thread_index);
}

void encoder_destroy(struct encoder *encoder)
{
	threads_clear(encoder);
	VEC_FREE(&encoder->threads);
	VEC_FREE(&encoder->chain);
	map_deinit(&encoder->thread_index);
	sieve_deinit(&encoder->sieve);
	dictionary_deinit(&encoder->dictionary);
	ZSTD_freeCCtx(encoder->zstd);
	ARRAY_EACH(column, encoder->columns)
		buf_deinit(column);
	buf_deinit(&encoder->plain);
	buf_deinit(&encoder->packed);
	free(encoder);
}

static void put(struct encoder *encoder, enum column column, uint64_t value)
{
	buf_put_varint(&encoder->columns[column], value);
}

static void put_change(struct encoder *encoder, enum column column, uint64_t *last, uint64_t value)
{
	put(encoder, column, zigzag_encode(value - *last));
	*last = value;
}

static struct thread_state *item_begin(struct encoder *encoder, unsigned flags,
				       const struct sample_thread *thread, unsigned word_bytes)
{
	struct map_slot *slot = map_claim(&encoder->thread_index, thread->serial, word_bytes);
	if (!slot->value)
		slot->value = 1 + VEC_PUSH(&encoder->threads,
					   { .thread = *thread, .word_bytes = word_bytes });
	encoder->segment_items++;
	put(encoder, COLUMN_FLAGS, flags);
	put(encoder, COLUMN_THREAD, slot->value - 1);
	return &encoder->threads.at[slot->value - 1];
}

// Codes encoder->chain as the outer frames that it shares with `last`, and the inner ones.
static void put_chain(struct encoder *encoder, struct u32_vec *last)
{
	struct u32_vec chain = encoder->chain;
	size_t shared = 0;
	while (shared < MIN(chain.len, last->len) &&
	       chain.at[chain.len - 1 - shared] == last->at[last->len - 1 - shared])
		shared++;
	put(encoder, COLUMN_CHAIN_SHAPE, last->len - shared);
	put(encoder, COLUMN_CHAIN_SHAPE, chain.len - shared);
	for (size_t i = chain.len - shared; i--;)
		put(encoder, COLUMN_CHAIN, chain.at[i]);
	encoder->chain = *last;
	encoder->chain.len = 0;
	*last = chain;
}

static void put_kernel_chain(struct encoder *encoder, struct thread_state *state,
			     struct address_list chain)
{
	for (size_t i = 0; i < MIN(chain.len, CHAIN_MAX_FRAMES); i++)
		VEC_PUSH(&encoder->chain,
			 dictionary_address(&encoder->dictionary, REGION(KERNEL), chain.at[i]));
	put_chain(encoder, &state->kernel_chain);
}

// Without frame pointers the kernel's walk wanders into data, so the chain ends with the code.
// Its first entry is the pc again.
static void put_user_chain(struct encoder *encoder, struct thread_state *state,
			   const struct sieve_rules *rules, struct address_list chain)
{
	for (size_t i = 1; i < MIN(chain.len, CHAIN_MAX_FRAMES); i++) {
		sieved_t word = sieve_code(&encoder->sieve, rules, chain.at[i]);
		if (!word)
			break;
		VEC_PUSH(&encoder->chain, sieved_code(word));
	}
	put_chain(encoder, &state->user_chain);
}

// Whether following frame records from `link`, within a sample's copy, finds all of the chain that
// put_user_chain() would keep.
static bool records_repeat_chain(const struct sieve_rules *rules, const struct raw_sample *sample,
				 uint64_t link, uint64_t sp, size_t len)
{
	size_t word = rules->word_bytes;
	for (size_t i = 1; i < sample->user_chain.len; i++) {
		uint64_t entry = sample->user_chain.at[i] & rules->code_mask;
		if (link - sp >= len || len - (link - sp) < 2 * word ||
		    (word_load(sample->stack + (link - sp) + word, rules->word_bytes) &
		     rules->code_mask) != entry)
			return !code_map_find(rules->code, entry);
		link = word_load(sample->stack + (link - sp), rules->word_bytes);
	}
	return true;
}

// The chain continues a copy that is cut, or a walk that leaves for another stack. Within a copy
// that reaches the top, it would only say everything twice.
static struct address_list chain_needed(const struct encoder *encoder,
					const struct sieve_rules *rules,
					const struct raw_sample *sample, uint64_t sp, size_t len)
{
	if (len && len + sp + rules->word_bytes > rules->top)
		for (int i = __builtin_popcountll(encoder->layout.register_mask); i--;)
			if (sample->regs[i] - sp < len &&
			    records_repeat_chain(rules, sample, sample->regs[i], sp, len))
				return (struct address_list){ 0 };
	return sample->user_chain;
}

static sieved_t sieve_pc(struct encoder *encoder, const struct sieve_rules *rules, uint64_t pc)
{
	sieved_t word = sieve_code(&encoder->sieve, rules, pc);
	return word ? word
		    : sieved_from_code(
			      dictionary_address(&encoder->dictionary, REGION(UNMAPPED), pc));
}

static void put_registers(struct encoder *encoder, struct thread_state *state,
			  const struct sieve_rules *rules, const uint64_t *regs, uint64_t word_mask)
{
	uint64_t changes = 0;
	unsigned index = 0;
	for (uint64_t mask = encoder->layout.register_mask; mask; mask &= mask - 1, index++) {
		unsigned number = (unsigned)__builtin_ctzll(mask);
		uint64_t value = regs[index] & word_mask;
		sieved_t word = number == encoder->layout.pc_register
					? sieve_pc(encoder, rules, value)
					: sieve_register(&encoder->sieve, rules, value, state->sp);
		if (word == state->regs[number])
			continue;
		state->regs[number] = word;
		changes |= UINT64_C(1) << index;
		put(encoder, COLUMN_REG, word);
	}
	put(encoder, COLUMN_REG_CHANGES, changes);
}

static void put_user_part(struct encoder *encoder, struct thread_state *state,
			  const struct sieve_rules *rules, const struct raw_sample *sample)
{
	const struct sample_layout *layout = &encoder->layout;
	uint64_t word_mask = rules->word_bytes == 4 ? UINT32_MAX : UINT64_MAX;
	uint64_t sp =
		raw_register(sample->regs, layout->register_mask, layout->sp_register) & word_mask;
	size_t len = (size_t)MIN(MIN(sample->stack_bytes, STACK_COPY_MAX_BYTES),
				 rules->top > sp ? rules->top - sp : 0);
	len = sp % rules->word_bytes ? 0 : len - len % rules->word_bytes;

	sieve_prepare(&encoder->sieve, rules);
	put_change(encoder, COLUMN_SPAN, &state->sp, sp);
	put_change(encoder, COLUMN_SPAN, &state->end, sp + len);
	put_registers(encoder, state, rules, sample->regs, word_mask);
	put_user_chain(encoder, state, rules, chain_needed(encoder, rules, sample, sp, len));
	sieve_stack(&encoder->sieve, rules, shadow_key(state->thread.space, rules->word_bytes), sp,
		    sample->stack, len);
}

void encoder_sample(struct encoder *encoder, const struct sample_thread *thread,
		    const struct sieve_rules *rules, const struct raw_sample *sample)
{
	unsigned flags = (sample->in_kernel ? ITEM_IN_KERNEL : 0) | (sample->regs ? ITEM_USER : 0) |
			 (sample->extra ? ITEM_EXTRA : 0);
	struct thread_state *state = item_begin(encoder, flags, thread, rules->word_bytes);
	put(encoder, COLUMN_CPU, sample->cpu ^ state->cpu);
	state->cpu = sample->cpu;
	state->time_us += encoder->layout.period_ns / NS_PER_US;
	put_change(encoder, COLUMN_TIME, &state->time_us, sample->time_ns / NS_PER_US);
	if (sample->in_kernel)
		put_kernel_chain(encoder, state, sample->kernel_chain);
	if (sample->regs)
		put_user_part(encoder, state, rules, sample);
	if (sample->extra)
		extra_put(&encoder->columns[COLUMN_EXTRA], sample->extra);
	encoder->chunk_samples += !sample->extra || extra_is_sample(sample->extra->event);
}

void encoder_peek(struct encoder *encoder, const struct sample_thread *thread,
		  const struct sieve_rules *rules, uint64_t address, const uint8_t *bytes,
		  size_t len)
{
	struct thread_state *state = item_begin(encoder, ITEM_PEEK, thread, rules->word_bytes);
	uint64_t key = shadow_peek_key((uint32_t)(state - encoder->threads.at), state->peeks++);
	put(encoder, COLUMN_SPAN, address);
	put(encoder, COLUMN_SPAN, len);
	sieve_prepare(&encoder->sieve, rules);
	sieve_stack(&encoder->sieve, rules, key, address, bytes, len);
	encoder->peek_pages = MAX(encoder->peek_pages, len / SHADOW_PAGE_BYTES);
}

bool encoder_chunk_is_full(const struct encoder *encoder)
{
	size_t bytes = (encoder->threads.len - encoder->threads_sent) * 2 * TASK_NAME_BYTES;
	ARRAY_EACH(column, encoder->columns)
		bytes += column->len;
	return bytes >= CHUNK_TARGET_BYTES || encoder->dictionary.new_regions.len >= 256;
}

bool encoder_segment_is_full(const struct encoder *encoder)
{
	return encoder->segment_items >= SEGMENT_TARGET_ITEMS ||
	       encoder->sieve.pages.len >= SHADOW_TARGET_PAGES + 2 * encoder->peek_pages ||
	       encoder->dictionary.codes.len >= SEGMENT_MAX_CODES / 16 ||
	       encoder->dictionary.regions.len >= SEGMENT_MAX_REGIONS / 2 ||
	       encoder->threads.len >= SEGMENT_MAX_THREADS / 2;
}

const Pb__Definitions__Region *encoder_new_regions(const struct encoder *encoder, size_t *count)
{
	*count = encoder->dictionary.new_regions.len;
	return encoder->dictionary.new_regions.at;
}

static void put_definitions(struct encoder *encoder)
{
	Pb__Definitions definitions = PB__DEFINITIONS__INIT;
	Pb__Definitions__Layout layout = PB__DEFINITIONS__LAYOUT__INIT;
	layout.arch = pb_text(encoder->layout.arch);
	layout.period_ns = encoder->layout.period_ns;
	layout.register_mask = encoder->layout.register_mask;
	if (encoder->chunk_index == 0)
		definitions.layout = &layout;

	definitions.n_regions = encoder->dictionary.new_regions.len;
	SCOPED_FREE Pb__Definitions__Region **regions =
		mem_zalloc(definitions.n_regions, sizeof(void *));
	for (size_t i = 0; i < definitions.n_regions; i++)
		regions[i] = &encoder->dictionary.new_regions.at[i];
	definitions.regions = regions;

	definitions.n_threads = encoder->threads.len - encoder->threads_sent;
	SCOPED_FREE Pb__Definitions__Thread *threads =
		mem_zalloc(definitions.n_threads, sizeof(*threads));
	SCOPED_FREE Pb__Definitions__Thread **thread_list =
		mem_zalloc(definitions.n_threads, sizeof(void *));
	for (size_t i = 0; i < definitions.n_threads; i++) {
		const struct thread_state *state = &encoder->threads.at[encoder->threads_sent + i];
		pb__definitions__thread__init(&threads[i]);
		threads[i].pid = state->thread.pid;
		threads[i].tid = state->thread.tid;
		threads[i].space = state->thread.space;
		threads[i].word_bytes = state->word_bytes;
		threads[i].name = pb_text(state->thread.name);
		threads[i].process = pb_text(state->thread.process);
		thread_list[i] = &threads[i];
	}
	definitions.threads = thread_list;

	struct buf *out = &encoder->columns[COLUMN_DEFINITIONS];
	out->len = pb__definitions__pack(
		&definitions, buf_room(out, pb__definitions__get_packed_size(&definitions)));
	encoder->dictionary.new_regions.len = 0;
	encoder->threads_sent = encoder->threads.len;
}

// Each call ends a zstd block, which has a Huffman table of its own.
static void block_pack(struct encoder *encoder)
{
	size_t room = ZSTD_compressBound(encoder->plain.len) + 64;
	ZSTD_inBuffer in = { encoder->plain.at, encoder->plain.len, 0 };
	ZSTD_outBuffer out = { buf_room(&encoder->packed, room), room, 0 };
	// With room for the worst case, only a failed allocation leaves anything over.
	if (ZSTD_compressStream2(encoder->zstd, &out, &in, ZSTD_e_flush) != 0)
		mem_exhausted();
	encoder->packed.len += out.pos;
	encoder->plain.len = 0;
}

bool encoder_flush(struct encoder *encoder, Pb__Chunk *chunk)
{
	if (!encoder->columns[COLUMN_FLAGS].len)
		return false;
	put_definitions(encoder);
	encoder->packed.len = 0;
	ARRAY_EACH(column, encoder->columns) {
		if (column == &encoder->columns[COLUMN_EXTRA] && !column->len)
			break;
		if (column->len >= OWN_BLOCK_BYTES && encoder->plain.len)
			block_pack(encoder);
		buf_put_varint(&encoder->plain, column->len);
		buf_put(&encoder->plain, column->at, column->len);
		if (column->len >= OWN_BLOCK_BYTES)
			block_pack(encoder);
		column->len = 0;
	}
	if (encoder->plain.len)
		block_pack(encoder);

	pb__chunk__init(chunk);
	chunk->lane = encoder->lane;
	chunk->segment = encoder->segment;
	chunk->index = encoder->chunk_index++;
	chunk->samples = encoder->chunk_samples;
	chunk->data = pb_bytes(encoder->packed.at, encoder->packed.len);
	encoder->chunk_samples = 0;
	return true;
}

void encoder_restart(struct encoder *encoder)
{
	if (!encoder->chunk_index)
		return;
	encoder->segment++;
	encoder->chunk_index = 0;
	encoder->peek_pages = encoder->segment_items = 0;
	threads_clear(encoder);
	sieve_reset(&encoder->sieve);
	dictionary_reset(&encoder->dictionary);
	ZSTD_CCtx_reset(encoder->zstd, ZSTD_reset_session_only);
}
