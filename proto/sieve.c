#include "proto/sieve.h"

#define BLOCK_BYTES SIEVE_BLOCK_BYTES
#define FILTER_GRAIN_BITS 20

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
	uint64_t known_blocks; // a bit for each block whose `sieved` follows from its `raw`
	uint64_t code_version;
	uint8_t raw[SHADOW_PAGE_BYTES];
	sieved_t sieved[SHADOW_PAGE_BYTES / 4];
};
_Static_assert(SHADOW_PAGE_BYTES / BLOCK_BYTES == 64, "one bit a block");

// The state of one sieve_stack() call.
struct pass {
	struct sieve *sieve;
	const struct sieve_rules *rules;
	uint64_t next_address; // gaps count from here
};

// The words of one page that changed, by their offsets in it, with the code that they point into.
struct changes {
	size_t len;
	uint16_t offsets[SHADOW_PAGE_BYTES / 4];
	const struct code_range *ranges[SHADOW_PAGE_BYTES / 4];
};

void sieve_init(struct sieve *sieve, struct dictionary *dictionary, struct buf *columns)
{
	const struct block_comparer *best;
	block_comparers(&best);
	*sieve = (struct sieve){ dictionary, columns, best->compare };
}

static inline size_t filter_bit(uint64_t grain)
{
	return (size_t)((grain * 0x9e3779b97f4a7c15ULL) >> 32) % CODE_FILTER_BITS;
}

void sieve_prepare(struct sieve *sieve, const struct sieve_rules *rules)
{
	struct code_filter *filter = &sieve->filter;
	const struct code_map *code = rules->code;
	if (filter->code == code && filter->version == code->version)
		return;
	*filter = (struct code_filter){ code, code->version };
	size_t budget = CODE_FILTER_BITS / 2;
	for (size_t i = 0; i < code->len && budget; i++)
		for (uint64_t grain = code->at[i].start >> FILTER_GRAIN_BITS;
		     budget && grain <= (code->at[i].end - 1) >> FILTER_GRAIN_BITS;
		     grain++, budget--)
			filter->bits[filter_bit(grain) / 64] |= UINT64_C(1)
								<< filter_bit(grain) % 64;
	if (!budget)
		memset(filter->bits, 0xff, sizeof(filter->bits));
}

static inline const struct code_range *range_of(const struct sieve *sieve,
						const struct sieve_rules *rules, uint64_t value)
{
	value &= rules->code_mask;
	size_t bit = filter_bit(value >> FILTER_GRAIN_BITS);
	return sieve->filter.bits[bit / 64] >> bit % 64 & 1 ? code_map_find(rules->code, value)
							    : NULL;
}

static inline sieved_t code_of(struct sieve *sieve, const struct sieve_rules *rules,
			       const struct code_range *range, uint64_t value)
{
	return sieved_from_code(
		dictionary_code(sieve->dictionary, range, value & rules->code_mask));
}

sieved_t sieve_code(struct sieve *sieve, const struct sieve_rules *rules, uint64_t value)
{
	const struct code_range *range = range_of(sieve, rules, value);
	return range ? code_of(sieve, rules, range, value) : 0;
}

// Ask only about a word that is no code: where the top is unknown, a library may lie within reach.
static inline sieved_t pointer_of(struct sieve *sieve, const struct sieve_rules *rules,
				  uint64_t value, uint64_t base, uint64_t below)
{
	if (value & (rules->word_bytes - 1))
		return 0;
	if (value - (base - below) < REACH_BYTES && value <= rules->top)
		return sieved_from_distance(rules->word_bytes == 8 ? (int64_t)(value - base) / 8
								   : (int64_t)(value - base) / 4);
	if (value >= rules->home_start && value < rules->home_end)
		return sieved_from_code(
			dictionary_address(sieve->dictionary, REGION(STACK), value));
	return 0;
}

sieved_t sieve_register(struct sieve *sieve, const struct sieve_rules *rules, uint64_t value,
			uint64_t sp)
{
	sieved_t code = sieve_code(sieve, rules, value);
	return code ? code : pointer_of(sieve, rules, value, sp, MIN(sp, REACH_BELOW_BYTES));
}

static void word_put(struct sieve *sieve, uint64_t gap, sieved_t word)
{
	struct buf *columns = sieve->columns;
	uint32_t code = sieved_code(word);
	enum word_class class = !word			   ? WORD_IS_ZERO
				: !sieved_is_code(word)	   ? WORD_IS_POINTER
				: code < sieve->codes_seen ? WORD_IS_OLD_CODE
							   : WORD_IS_NEW_CODE;
	buf_put_varint(&columns[COLUMN_WORD_GAP], 1 + (gap << WORD_CLASS_BITS | class));
	if (class == WORD_IS_POINTER) {
		buf_put_varint(&columns[COLUMN_WORD], word >> 1);
	} else if (class == WORD_IS_OLD_CODE) {
		buf_put_varint(&columns[COLUMN_WORD_LOW], code % 128);
		buf_put_varint(&columns[COLUMN_WORD_HIGH], code / 128);
	} else if (class == WORD_IS_NEW_CODE) {
		buf_put_varint(&columns[COLUMN_WORD], code - sieve->codes_seen);
		sieve->codes_seen = code + 1;
	}
}

// Brings the raw shadow up to date between two offsets of one block. No branch depends on the data.
static inline __attribute__((always_inline)) void block_scan(struct sieve_page *page,
							     const uint8_t *bytes, size_t from,
							     size_t to, unsigned word_bytes,
							     struct changes *changes)
{
	bool unknown = !(page->known_blocks >> (from / BLOCK_BYTES) & 1);
	size_t len = changes->len;
	for (size_t at = from; at < to; at += word_bytes, bytes += word_bytes) {
		changes->offsets[len] = (uint16_t)at;
		len += unknown |
		       (word_load(bytes, word_bytes) != word_load(page->raw + at, word_bytes));
		memcpy(page->raw + at, bytes, word_bytes);
	}
	changes->len = len;
}

// `bytes` holds the page from one offset to another.
static void changes_find(const struct pass *pass, struct sieve_page *page, const uint8_t *bytes,
			 size_t from, size_t to, struct changes *changes)
{
	size_t first = (from + BLOCK_BYTES - 1) / BLOCK_BYTES;
	size_t count = MAX(to / BLOCK_BYTES, first) - first;
	uint64_t whole = count ? UINT64_MAX >> (64 - count) << first : 0;
	uint64_t suspect = whole & ~page->known_blocks;
	if (count)
		suspect |= pass->sieve->compare(page->raw + first * BLOCK_BYTES,
						bytes + (first * BLOCK_BYTES - from), count)
			   << first;
	suspect |= (uint64_t)(from % BLOCK_BYTES != 0) << (from / BLOCK_BYTES);
	suspect |= (uint64_t)(to % BLOCK_BYTES != 0) << ((to - 1) / BLOCK_BYTES);
	for (changes->len = 0; suspect; suspect &= suspect - 1) {
		size_t block = (size_t)__builtin_ctzll(suspect) * BLOCK_BYTES;
		size_t start = MAX(block, from);
		size_t end = MIN(block + BLOCK_BYTES, to);
		if (pass->rules->word_bytes == 8)
			block_scan(page, bytes + (start - from), start, end, 8, changes);
		else
			block_scan(page, bytes + (start - from), start, end, 4, changes);
	}
	page->known_blocks |= whole;
}

// A saved frame pointer always points outward, so words that point below themselves are dropped;
// the verdict then does not depend on sp, and can be remembered.
static void sieve_page(struct pass *pass, struct sieve_page *page, uint64_t address,
		       const uint8_t *bytes, size_t len)
{
	struct sieve *sieve = pass->sieve;
	const struct sieve_rules *rules = pass->rules;
	unsigned shift = rules->word_bytes == 8 ? 3 : 2;
	size_t from = address % SHADOW_PAGE_BYTES;
	struct changes changes;
	if (page->code_version != rules->code->version) {
		page->code_version = rules->code->version;
		page->known_blocks = 0;
	}
	changes_find(pass, page, bytes, from, from + len, &changes);
	// The worker wakes with cold caches, so it asks for all the entries before it waits for
	// one.
	for (size_t i = 0; i < changes.len; i++) {
		uint64_t value = word_load(page->raw + changes.offsets[i], rules->word_bytes);
		__builtin_prefetch(&page->sieved[changes.offsets[i] >> shift]);
		changes.ranges[i] = range_of(sieve, rules, value);
		if (changes.ranges[i])
			dictionary_prefetch(sieve->dictionary, changes.ranges[i],
					    value & rules->code_mask);
	}
	for (size_t i = 0; i < changes.len; i++) {
		uint64_t at = address - from + changes.offsets[i];
		uint64_t value = word_load(page->raw + changes.offsets[i], rules->word_bytes);
		sieved_t *shadow = &page->sieved[changes.offsets[i] >> shift];
		sieved_t word = changes.ranges[i]
					? code_of(sieve, rules, changes.ranges[i], value)
					: pointer_of(sieve, rules, value, at, REACH_BACK_BYTES);
		if (word == *shadow)
			continue;
		*shadow = word;
		word_put(sieve, (at - pass->next_address) >> shift, word);
		pass->next_address = at + rules->word_bytes;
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
	for (size_t at = 0; at < len; at += SHADOW_PAGE_BYTES / 2)
		__builtin_prefetch(bytes + at);
	while (len) {
		size_t step = MIN(len, SHADOW_PAGE_BYTES - (size_t)(address % SHADOW_PAGE_BYTES));
		sieve_page(&pass, page_get(sieve, key, address), address, bytes, step);
		address += step;
		bytes += step;
		len -= step;
	}
	buf_put_varint(&sieve->columns[COLUMN_WORD_GAP], 0);
}

void sieve_reset(struct sieve *sieve)
{
	MAP_EACH(slot, &sieve->pages)
		VEC_PUSH(&sieve->spare, (struct sieve_page *)slot->pointer);
	map_clear(&sieve->pages);
	sieve->codes_seen = 0;
}

void sieve_deinit(struct sieve *sieve)
{
	sieve_reset(sieve);
	VEC_EACH(page, &sieve->spare)
		free(*page);
	VEC_FREE(&sieve->spare);
	map_deinit(&sieve->pages);
}
