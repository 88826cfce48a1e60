#include "proto/sieve.h"

#define BLOCK_BYTES 64
// No frame is larger, so a pointer that reaches further is data.
#define REACH_BYTES (16 * MIB)
// A register may point below sp while a prologue probes the stack.
#define REACH_BELOW_BYTES MIB

// On s390x a function saves its registers in its caller's frame, above where they point.
#ifdef __s390x__
#define REACH_BACK_BYTES 160
#else
#define REACH_BACK_BYTES 0
#endif

struct sieve_page {
	uint8_t raw[SHADOW_PAGE_BYTES];
	uint64_t known_blocks; // a bit for each block whose `sieved` follows from its `raw`
	uint64_t code_version;
	sieved_t sieved[SHADOW_PAGE_BYTES / 4];
};
_Static_assert(SHADOW_PAGE_BYTES / BLOCK_BYTES == 64, "one bit a block");

// The state of one sieve_stack() call.
struct pass {
	struct sieve *sieve;
	const struct sieve_rules *rules;
	uint64_t next_address; // gaps count from here
};

sieved_t sieve_code(struct sieve *sieve, const struct sieve_rules *rules, uint64_t value)
{
	value &= rules->code_mask;
	const struct code_range *range = code_map_find(rules->code, value);
	return range ? sieved_from_code(dictionary_code(sieve->dictionary, range, value)) : 0;
}

static inline sieved_t classify(struct sieve *sieve, const struct sieve_rules *rules,
				uint64_t value, uint64_t base, uint64_t below)
{
	// Code first: where the top is unknown, a library may lie within reach above the stack.
	sieved_t code = sieve_code(sieve, rules, value);
	if (code || value & (rules->word_bytes - 1))
		return code;
	if (value - (base - below) < REACH_BYTES && value <= rules->top)
		return sieved_from_distance((int64_t)(value - base) /
					    (rules->word_bytes == 8 ? 8 : 4));
	if (value >= rules->home_start && value < rules->home_end)
		return sieved_from_code(
			dictionary_address(sieve->dictionary, REGION(STACK), value));
	return 0;
}

sieved_t sieve_register(struct sieve *sieve, const struct sieve_rules *rules, uint64_t value,
			uint64_t sp)
{
	return classify(sieve, rules, value, sp, MIN(sp, REACH_BELOW_BYTES));
}

// The compiler turns this into the baseline vector instructions of each architecture.
static inline bool blocks_equal(const uint8_t *a, const uint8_t *b)
{
	typedef uint64_t lanes __attribute__((vector_size(16)));
	lanes different = { 0 };
#pragma GCC unroll 4
	for (size_t at = 0; at < BLOCK_BYTES; at += sizeof(lanes)) {
		lanes x;
		lanes y;
		memcpy(&x, a + at, sizeof(x));
		memcpy(&y, b + at, sizeof(y));
		different |= x ^ y;
	}
	return !(different[0] | different[1]);
}

// Sieves words within one block. A saved frame pointer always points outward, so words that point
// below themselves are dropped; the verdict then does not depend on sp, and can be remembered.
static inline __attribute__((always_inline)) void
sieve_words(struct pass *pass, struct sieve_page *page, uint64_t address, const uint8_t *bytes,
	    size_t len, bool known, unsigned word_bytes)
{
	size_t offset = address % SHADOW_PAGE_BYTES;
	for (size_t at = 0; at < len; at += word_bytes) {
		uint64_t value = word_load(bytes + at, word_bytes);
		if (known && value == word_load(page->raw + offset + at, word_bytes))
			continue;
		memcpy(page->raw + offset + at, bytes + at, word_bytes);
		sieved_t word =
			classify(pass->sieve, pass->rules, value, address + at, REACH_BACK_BYTES);
		sieved_t *shadow = &page->sieved[(offset + at) / word_bytes];
		if (word == *shadow)
			continue;
		*shadow = word;
		buf_put_varint(pass->sieve->gap_column,
			       (address + at - pass->next_address) / word_bytes + 1);
		buf_put_varint(pass->sieve->word_column, word);
		pass->next_address = address + at + word_bytes;
	}
}

static void sieve_page(struct pass *pass, struct sieve_page *page, uint64_t address,
		       const uint8_t *bytes, size_t len)
{
	if (page->code_version != pass->rules->code->version) {
		page->code_version = pass->rules->code->version;
		page->known_blocks = 0;
	}
	while (len) {
		size_t offset = address % SHADOW_PAGE_BYTES;
		size_t step = MIN(len, BLOCK_BYTES - offset % BLOCK_BYTES);
		uint64_t bit = UINT64_C(1) << (offset / BLOCK_BYTES);
		bool known = page->known_blocks & bit;
		if (!known || step < BLOCK_BYTES || !blocks_equal(page->raw + offset, bytes)) {
			if (pass->rules->word_bytes == 8)
				sieve_words(pass, page, address, bytes, step, known, 8);
			else
				sieve_words(pass, page, address, bytes, step, known, 4);
			if (step == BLOCK_BYTES)
				page->known_blocks |= bit;
		}
		address += step;
		bytes += step;
		len -= step;
	}
}

static struct sieve_page *page_get(struct sieve *sieve, uint64_t key, uint64_t address)
{
	struct map_slot *slot = map_claim(&sieve->pages, key, address / SHADOW_PAGE_BYTES);
	if (!slot->pointer && sieve->spare.len)
		slot->pointer =
			memset(sieve->spare.at[--sieve->spare.len], 0, sizeof(struct sieve_page));
	else if (!slot->pointer)
		slot->pointer = MEM_NEW(struct sieve_page);
	return slot->pointer;
}

void sieve_stack(struct sieve *sieve, const struct sieve_rules *rules, uint64_t key,
		 uint64_t address, const uint8_t *bytes, size_t len)
{
	struct pass pass = { sieve, rules, address };
	while (len) {
		size_t step = MIN(len, SHADOW_PAGE_BYTES - (size_t)(address % SHADOW_PAGE_BYTES));
		sieve_page(&pass, page_get(sieve, key, address), address, bytes, step);
		address += step;
		bytes += step;
		len -= step;
	}
	buf_put_varint(sieve->gap_column, 0);
}

void sieve_reset(struct sieve *sieve)
{
	MAP_EACH(slot, &sieve->pages)
		VEC_PUSH(&sieve->spare, (struct sieve_page *)slot->pointer);
	map_clear(&sieve->pages);
}

void sieve_deinit(struct sieve *sieve)
{
	sieve_reset(sieve);
	VEC_EACH(page, &sieve->spare)
		free(*page);
	VEC_FREE(&sieve->spare);
	map_deinit(&sieve->pages);
}
