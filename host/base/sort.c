#include "host/base/sort.h"

#define DIGIT_BITS 11
#define DIGITS (1U << DIGIT_BITS)

static void radix_pass(uint64_t *to, const uint64_t *from, size_t count, size_t words,
		       unsigned shift)
{
	size_t places[DIGITS + 1] = { 0 };
	for (size_t i = 0; i < count; i++)
		places[1 + (from[i * words] >> shift) % DIGITS]++;
	for (size_t digit = 1; digit < DIGITS; digit++)
		places[digit] += places[digit - 1];
	for (size_t i = 0; i < count; i++, from += words) {
		uint64_t *out = to + places[(*from >> shift) % DIGITS]++ * words;
		for (size_t word = 0; word < words; word++)
			memcpy(out + word, from + word, sizeof(*out));
	}
}

void sort_by_key(void *items, size_t count, size_t item_bytes)
{
	size_t words = item_bytes / sizeof(uint64_t);
	uint64_t *from = items;
	uint64_t varying = 0;
	bool sorted = true;
	for (size_t i = 1; i < count; i++) {
		varying |= from[i * words] ^ *from;
		sorted &= from[i * words] >= from[(i - 1) * words];
	}
	if (sorted)
		return;
	SCOPED_FREE uint64_t *spare = mem_zalloc(count, item_bytes);
	uint64_t *to = spare;
	for (unsigned shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
		shift += (unsigned)__builtin_ctzll(varying >> shift);
		radix_pass(to, from, count, words, shift);
		uint64_t *done = to;
		to = from;
		from = done;
	}
	if (from != items)
		memcpy(items, from, count * item_bytes);
}
