#include "proto/decoder.h"

#include <zstd.h>

#include "proto/encoder.h"
#include "proto/message.h"
#include "sonde/clock.h"

void decoder_init(struct decoder *decoder)
{
	*decoder = (struct decoder){ .zstd = mem_check(ZSTD_createDCtx()) };
	ZSTD_DCtx_setParameter(decoder->zstd, ZSTD_d_windowLogMax, CODEC_WINDOW_LOG);
}

void decoder_deinit(struct decoder *decoder)
{
	VEC_EACH(region, &decoder->regions)
		free(region->path);
	VEC_EACH(thread, &decoder->threads) {
		free(thread->name);
		free(thread->process);
		VEC_FREE(&thread->kernel_chain);
		VEC_FREE(&thread->user_chain);
	}
	map_deinit_owning(&decoder->pages);
	VEC_FREE(&decoder->regions);
	VEC_FREE(&decoder->codes);
	VEC_FREE(&decoder->threads);
	buf_deinit(&decoder->plain);
	ZSTD_freeDCtx(decoder->zstd);
	free(decoder->arch);
}

static bool decompress(struct decoder *decoder, const uint8_t *data, size_t len)
{
	ZSTD_inBuffer in = { data, len, 0 };
	decoder->plain.len = 0;
	while (decoder->plain.len <= CHUNK_MAX_BYTES) {
		ZSTD_outBuffer out = { buf_room(&decoder->plain, 128 * KIB), 128 * KIB, 0 };
		if (ZSTD_isError(ZSTD_decompressStream(decoder->zstd, &out, &in)))
			return false;
		decoder->plain.len += out.pos;
		if (in.pos == in.size && out.pos < out.size)
			return true;
	}
	return false;
}

static char *text_within(ProtobufCBinaryData field, size_t most)
{
	return str_from(field.data, MIN(field.len, most));
}

static bool define_thread(struct decoder *decoder, const Pb__Definitions__Thread *in)
{
	if (in->word_bytes != 4 && in->word_bytes != 8)
		return false;
	struct stack_window window = { .pages = &decoder->pages, .word_bytes = in->word_bytes };
	struct decoded_thread thread = {
		.pid = in->pid,
		.tid = in->tid,
		.space = in->space,
		.word_bytes = in->word_bytes,
		.name = text_within(in->name, TASK_NAME_BYTES),
		.process = text_within(in->process, TASK_NAME_BYTES),
		.stack = window,
		.peeks = { window, window },
	};
	thread.stack.key = shadow_key(in->space, in->word_bytes);
	for (unsigned turn = 0; turn < 2; turn++)
		thread.peeks[turn].key = shadow_peek_key((uint32_t)decoder->threads.len, turn);
	VEC_PUSH(&decoder->threads, thread);
	return true;
}

static bool read_definitions(struct decoder *decoder)
{
	SCOPED_PARCEL struct parcel parcel = { 0 };
	const Pb__Definitions *in = parcel_unpack(&parcel, &pb__definitions__descriptor,
						  decoder->columns[COLUMN_DEFINITIONS]);
	// The first chunk has the layout, and no other does.
	if (!in || !in->layout == !decoder->arch ||
	    decoder->regions.len + in->n_regions > SEGMENT_MAX_REGIONS ||
	    decoder->threads.len + in->n_threads > SEGMENT_MAX_THREADS)
		return false;
	if (in->layout) {
		decoder->arch = text_within(in->layout->arch, TASK_NAME_BYTES);
		decoder->period_ns = in->layout->period_ns;
		decoder->register_mask = in->layout->register_mask;
	}
	for (size_t i = 0; i < in->n_regions; i++) {
		const Pb__Definitions__Region *region = in->regions[i];
		VEC_PUSH(&decoder->regions,
			 { region->kind, region->id, text_within(region->path, PATH_MAX_BYTES) });
	}
	for (size_t i = 0; i < in->n_threads; i++)
		if (!define_thread(decoder, in->threads[i]))
			return false;
	return decoder->period_ns <= 1000 * NS_PER_S;
}

static inline uint64_t get(struct decoder *decoder, enum column column)
{
	uint64_t value = cursor_varint(&decoder->columns[column]);
	decoder->failed |= decoder->columns[column].failed;
	return value;
}

// A value below `limit`; otherwise 0, and the decoder has failed.
static inline uint32_t get_below(struct decoder *decoder, enum column column, uint64_t limit)
{
	uint64_t value = get(decoder, column);
	decoder->failed |= value >= limit;
	return decoder->failed ? 0 : (uint32_t)value;
}

static inline sieved_t get_word(struct decoder *decoder, enum column column)
{
	sieved_t word = get_below(decoder, column, UINT32_MAX);
	decoder->failed |= sieved_is_code(word) && sieved_code(word) >= decoder->codes.len;
	return word;
}

bool decoder_load(struct decoder *decoder, const uint8_t *data, size_t len)
{
	decoder->failed = decoder->failed || !decompress(decoder, data, len);
	if (decoder->failed)
		return false;
	struct cursor in = cursor_over(decoder->plain.at, decoder->plain.len);
	bool whole = true;
	ARRAY_EACH(column, decoder->columns) {
		bool absent = column == &decoder->columns[COLUMN_EXTRA] && !in.left;
		*column = cursor_take(&in, absent ? 0 : cursor_varint(&in));
		whole &= !in.failed;
	}
	decoder->failed = !whole || !read_definitions(decoder);
	while (!decoder->failed && decoder->columns[COLUMN_CODE_REGION].left) {
		uint32_t region = get_below(decoder, COLUMN_CODE_REGION, decoder->regions.len);
		VEC_PUSH(&decoder->codes, { get(decoder, COLUMN_CODE_OFFSET), region });
		decoder->failed |= decoder->codes.len > SEGMENT_MAX_CODES;
	}
	return !decoder->failed;
}

static void read_chain(struct decoder *decoder, struct u32_vec *chain)
{
	chain->len -= get_below(decoder, COLUMN_CHAIN_SHAPE, chain->len + 1);
	uint32_t fresh = get_below(decoder, COLUMN_CHAIN_SHAPE, CHAIN_MAX_FRAMES - chain->len + 1);
	while (fresh--)
		VEC_PUSH(chain, get_below(decoder, COLUMN_CHAIN, decoder->codes.len));
}

static inline sieved_t get_stack_word(struct decoder *decoder, enum word_class class)
{
	uint64_t code = decoder->codes_seen;
	if (class == WORD_IS_ZERO)
		return 0;
	if (class == WORD_IS_POINTER)
		return get_below(decoder, COLUMN_WORD, UINT32_MAX / 2) << 1;
	if (class == WORD_IS_NEW_CODE) {
		code += get_below(decoder, COLUMN_WORD, UINT32_MAX);
		decoder->codes_seen = (uint32_t)code + 1;
	} else {
		code = get_below(decoder, COLUMN_WORD_LOW, 128);
		code += (uint64_t)get_below(decoder, COLUMN_WORD_HIGH, UINT32_MAX) * 128;
	}
	decoder->failed |= code >= decoder->codes.len;
	return decoder->failed ? 0 : sieved_from_code((uint32_t)code);
}

static void read_words(struct decoder *decoder, struct stack_window *window, uint64_t most_bytes)
{
	decoder->failed |= window->end < window->start || window->end - window->start > most_bytes;
	window->cached_page = NULL;
	uint64_t words = (window->end - window->start) / window->word_bytes;
	unsigned shift = window->word_bytes == 8 ? 3 : 2;
	sieved_t *page = NULL;
	for (uint64_t next = 0, number = 0;;) {
		uint32_t token = get_below(decoder, COLUMN_WORD_GAP,
					   ((words - next) << WORD_CLASS_BITS) + 1);
		if (!token--)
			return;
		next += 1 + (token >> WORD_CLASS_BITS);
		uint64_t address = window->start + ((next - 1) << shift);
		if (!page || number != address / SHADOW_PAGE_BYTES) {
			number = address / SHADOW_PAGE_BYTES;
			struct map_slot *slot = map_claim(&decoder->pages, window->key, number);
			if (!slot->pointer)
				slot->pointer =
					mem_zalloc(SHADOW_PAGE_BYTES >> shift, sizeof(sieved_t));
			page = slot->pointer;
			decoder->failed |= decoder->pages.len > SEGMENT_MAX_PAGES;
		}
		page[address % SHADOW_PAGE_BYTES >> shift] =
			get_stack_word(decoder, token % (1U << WORD_CLASS_BITS));
	}
}

static void read_user_part(struct decoder *decoder, struct decoded_thread *thread)
{
	thread->stack.start += zigzag_decode(get(decoder, COLUMN_SPAN));
	thread->stack.end += zigzag_decode(get(decoder, COLUMN_SPAN));
	uint64_t changes = get(decoder, COLUMN_REG_CHANGES);
	for (uint64_t mask = decoder->register_mask; mask && changes;
	     mask &= mask - 1, changes >>= 1)
		if (changes & 1)
			thread->regs[__builtin_ctzll(mask)] = get_word(decoder, COLUMN_REG);
	read_chain(decoder, &thread->user_chain);
	read_words(decoder, &thread->stack, STACK_COPY_MAX_BYTES);
}

static void read_peek(struct decoder *decoder, struct decoded_thread *thread)
{
	struct stack_window *window = &thread->peeks[thread->peek_count++ % 2];
	window->start = get(decoder, COLUMN_SPAN);
	window->end = window->start + get(decoder, COLUMN_SPAN);
	read_words(decoder, window, STACK_PEEK_MAX_BYTES);
}

static struct cursor read_extra(struct decoder *decoder)
{
	uint64_t len = get(decoder, COLUMN_EXTRA);
	struct cursor extra = cursor_take(&decoder->columns[COLUMN_EXTRA], len);
	decoder->failed |= !extra.left;
	return extra;
}

struct decoded_thread *decoder_next(struct decoder *decoder)
{
	while (!decoder->failed && decoder->columns[COLUMN_FLAGS].left) {
		uint32_t flags = get_below(decoder, COLUMN_FLAGS, (uint64_t)ITEM_EXTRA << 1);
		uint32_t index = get_below(decoder, COLUMN_THREAD, decoder->threads.len);
		if (decoder->failed)
			break;
		struct decoded_thread *thread = &decoder->threads.at[index];
		if (flags & ITEM_PEEK) {
			read_peek(decoder, thread);
			continue;
		}
		thread->in_kernel = flags & ITEM_IN_KERNEL;
		thread->has_user = flags & ITEM_USER;
		thread->cpu ^= get_below(decoder, COLUMN_CPU, UINT32_MAX + UINT64_C(1));
		if (thread->cpu > UINT16_MAX)
			thread->cpu = UINT32_MAX; // unknown
		thread->time_us +=
			decoder->period_ns / NS_PER_US + zigzag_decode(get(decoder, COLUMN_TIME));
		if (thread->in_kernel)
			read_chain(decoder, &thread->kernel_chain);
		if (thread->has_user)
			read_user_part(decoder, thread);
		thread->extra = flags & ITEM_EXTRA ? read_extra(decoder) : (struct cursor){ 0 };
		return decoder->failed ? NULL : thread;
	}
	return NULL;
}
