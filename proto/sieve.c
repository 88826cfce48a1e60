#include "proto/sieve.h"

#define BLOCK_BYTES SIEVE_BLOCK_BYTES
#define FILTER_GRAIN_BITS 18
#define PAGE_WORDS_MAX (SHADOW_PAGE_BYTES / 4)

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
	sieved_t sieved[PAGE_WORDS_MAX];
};
_Static_assert(SHADOW_PAGE_BYTES / BLOCK_BYTES == 64, "one bit a block");

// The state of one sieve_stack() call.
struct pass {
	struct sieve *sieve;
	const struct sieve_rules *rules;
	uint64_t next_address; // gaps count from here
};

// Some words of one page, by their offsets in it.
struct offsets {
	size_t len;
	uint16_t at[PAGE_WORDS_MAX + 1];
};

void sieve_init(struct sieve *sieve, struct dictionary *dictionary, struct buf *columns)
{
	const struct block_comparer *best;
	block_comparers(&best);
	*sieve = (struct sieve){ dictionary, columns, best->compare };
}

static inline size_t filter_slot(uint64_t address)
{
	return (size_t)(((address >> FILTER_GRAIN_BITS) * 0x9e3779b97f4a7c15ULL) >> 32) %
	       CODE_FILTER_SLOTS;
}

void sieve_prepare(struct sieve *sieve, const struct sieve_rules *rules)
{
	struct code_filter *filter = &sieve->filter;
	const struct code_map *code = rules->code;
	if (filter->code == code && filter->version == code->version)
		return;
	*filter = (struct code_filter){ code, code->version };
	size_t budget = CODE_FILTER_SLOTS;
	for (size_t i = 0; i < code->len && budget; i++)
		for (uint64_t grain = code->at[i].start >> FILTER_GRAIN_BITS;
		     budget && grain <= (code->at[i].end - 1) >> FILTER_GRAIN_BITS;
		     grain++, budget--)
			filter->hints[filter_slot(grain << FILTER_GRAIN_BITS)] =
				(uint8_t)MIN(i + 1, UINT8_MAX);
	if (!budget)
		memset(filter->hints, 1, sizeof(filter->hints));
}

static inline const struct code_range *range_of(const struct sieve *sieve,
						const struct sieve_rules *rules, uint64_t value)
{
	value &= rules->code_mask;
	size_t hint = sieve->filter.hints[filter_slot(value)];
	if (!hint)
		return NULL;
	const struct code_range *range = &rules->code->at[hint - 1];
	return value - range->start < range->end - range->start ? range
								: code_map_find(rules->code, value);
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

// Ask these two only about a word that is no code: where the top is unknown, a library may lie
// within reach above the stack.
static inline sieved_t pointer_of(const struct sieve_rules *rules, uint64_t value, uint64_t base,
				  uint64_t below, unsigned word_bytes)
{
	bool is_pointer = !(value & (word_bytes - 1)) & (value - (base - below) < REACH_BYTES) &
			  (value <= rules->top);
	return sieved_from_distance((int64_t)(value - base) >> (word_bytes == 8 ? 3 : 2)) &
	       -(sieved_t)is_pointer;
}

static sieved_t pointer_home_of(struct sieve *sieve, const struct sieve_rules *rules,
				uint64_t value)
{
	if (value & (rules->word_bytes - 1) || value < rules->home_start ||
	    value >= rules->home_end)
		return 0;
	return sieved_from_code(dictionary_address(sieve->dictionary, REGION(STACK), value));
}

sieved_t sieve_register(struct sieve *sieve, const struct sieve_rules *rules, uint64_t value,
			uint64_t sp)
{
	sieved_t word = sieve_code(sieve, rules, value);
	word = word ? word
		    : pointer_of(rules, value, sp, MIN(sp, REACH_BELOW_BYTES), rules->word_bytes);
	return word ? word : pointer_home_of(sieve, rules, value);
}

// Writes a varint, and passes it only if `wanted`. Up to two bytes take no branch.
static inline uint8_t *varint_put_if(uint8_t *out, uint32_t value, bool wanted)
{
	value &= -(uint32_t)wanted;
	for (; value >= 1U << 14; value >>= 7)
		*out++ = (uint8_t)(value | 0x80);
	bool is_long = value >= 0x80;
	out[0] = (uint8_t)(value | (unsigned)is_long << 7);
	out[1] = (uint8_t)(value >> 7);
	return out + wanted + is_long;
}

static void words_put(struct pass *pass, const struct sieve_page *page, uint64_t page_address,
		      const struct offsets *words, unsigned shift)
{
	struct buf *columns = pass->sieve->columns + COLUMN_WORD_GAP;
	uint8_t *out[4]; // the gap, word, low and high columns
	uint32_t seen = pass->sieve->codes_seen;
	uint64_t next = pass->next_address;
	for (size_t i = 0; i < ARRAY_LEN(out); i++)
		out[i] = buf_room(&columns[i], 5 * words->len + 2);
	for (size_t i = 0; i < words->len; i++) {
		sieved_t word = page->sieved[words->at[i] >> shift];
		uint32_t half = word >> 1;
		uint32_t gap = (uint32_t)((page_address + words->at[i] - next) >> shift);
		bool is_code = sieved_is_code(word);
		bool is_new = is_code & (half >= seen);
		unsigned class = (unsigned)(word != 0) + is_code + is_new;
		out[0] = varint_put_if(out[0], 1 + (gap << WORD_CLASS_BITS | class), true);
		out[1] = varint_put_if(out[1], half - (seen & -(uint32_t)is_new), class & 1);
		out[2] = varint_put_if(out[2], half % 128, class == WORD_IS_OLD_CODE);
		out[3] = varint_put_if(out[3], half / 128, class == WORD_IS_OLD_CODE);
		seen = MAX(seen, (half + 1) & -(uint32_t)is_code);
		next = page_address + words->at[i] + (1U << shift);
	}
	for (size_t i = 0; i < ARRAY_LEN(out); i++)
		columns[i].len = (size_t)(out[i] - columns[i].at);
	pass->sieve->codes_seen = seen;
	pass->next_address = next;
}

// Brings the raw shadow up to date between two offsets of one block. No branch depends on the data.
static inline __attribute__((always_inline)) void block_scan(struct sieve_page *page,
							     const uint8_t *bytes, size_t from,
							     size_t to, unsigned word_bytes,
							     struct offsets *changes)
{
	bool unknown = !(page->known_blocks >> (from / BLOCK_BYTES) & 1);
	size_t len = changes->len;
	for (size_t at = from; at < to; at += word_bytes, bytes += word_bytes) {
		changes->at[len] = (uint16_t)at;
		len += unknown |
		       (word_load(bytes, word_bytes) != word_load(page->raw + at, word_bytes));
		memcpy(page->raw + at, bytes, word_bytes);
	}
	changes->len = len;
}

// `bytes` holds the page from one offset to another.
static void changes_find(const struct pass *pass, struct sieve_page *page, const uint8_t *bytes,
			 size_t from, size_t to, struct offsets *changes)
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
// the verdict then does not depend on sp, and can be remembered. What a word is cannot be
// predicted, so each loop sorts words into a list rather than branching on them.
static inline __attribute__((always_inline)) void
changes_judge(struct pass *pass, const struct sieve_page *page, uint64_t page_address,
	      const struct offsets *changes, sieved_t *verdicts, unsigned word_bytes)
{
	struct sieve *sieve = pass->sieve;
	const struct sieve_rules rules = *pass->rules;
	const struct code_range *ranges[PAGE_WORDS_MAX];
	uint16_t suspects[PAGE_WORDS_MAX + 1];
	size_t count = 0;
#define VALUE(i) word_load(page->raw + changes->at[i], word_bytes)
	for (size_t i = 0; i < changes->len; i++) {
		verdicts[i] = pointer_of(&rules, VALUE(i), page_address + changes->at[i],
					 REACH_BACK_BYTES, word_bytes);
		suspects[count] = (uint16_t)i;
		count += sieve->filter.hints[filter_slot(VALUE(i) & rules.code_mask)] != 0;
	}
	// NOLINTBEGIN(clang-analyzer-core.*): it cannot tell that `count` grows by at most 1.
	// The worker wakes with cold caches, so it asks for all the entries before it waits for
	// one.
	for (size_t i = 0; i < count; i++)
		if ((ranges[i] = range_of(sieve, &rules, VALUE(suspects[i]))))
			dictionary_prefetch(sieve->dictionary, ranges[i],
					    VALUE(suspects[i]) & rules.code_mask);
	for (size_t i = 0; i < count; i++)
		if (ranges[i])
			verdicts[suspects[i]] =
				code_of(sieve, &rules, ranges[i], VALUE(suspects[i]));
	// NOLINTEND(clang-analyzer-core.*)
	for (size_t i = 0; rules.home_end && i < changes->len; i++)
		verdicts[i] = verdicts[i] ? verdicts[i] : pointer_home_of(sieve, &rules, VALUE(i));
}

static void sieve_page(struct pass *pass, struct sieve_page *page, uint64_t address,
		       const uint8_t *bytes, size_t len)
{
	const struct sieve_rules *rules = pass->rules;
	unsigned shift = rules->word_bytes == 8 ? 3 : 2;
	size_t from = address % SHADOW_PAGE_BYTES;
	struct offsets changes;
	sieved_t verdicts[PAGE_WORDS_MAX];
	if (page->code_version != rules->code->version) {
		page->code_version = rules->code->version;
		page->known_blocks = 0;
	}
	changes_find(pass, page, bytes, from, from + len, &changes);
	if (!changes.len)
		return;
	if (rules->word_bytes == 8)
		changes_judge(pass, page, address - from, &changes, verdicts, 8);
	else
		changes_judge(pass, page, address - from, &changes, verdicts, 4);
	size_t kept = 0;
	for (size_t i = 0; i < changes.len; i++) {
		sieved_t *shadow = &page->sieved[changes.at[i] >> shift];
		changes.at[kept] = changes.at[i];
		kept += *shadow != verdicts[i];
		*shadow = verdicts[i];
	}
	changes.len = kept;
	words_put(pass, page, address - from, &changes, shift);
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
