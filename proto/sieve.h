// The stack sieve: keeps only the words that an unwinder reads, and emits only those that changed.
#pragma once

#include "proto/dictionary.h"
#include "proto/sieve_compare.h"

#define CODE_FILTER_SLOTS 2048

// What tells the words of one sample apart.
struct sieve_rules {
	const struct code_map *code;
	uint64_t code_mask; // clears a return address's signature
	unsigned word_bytes;
	uint64_t top; // of this stack, or UINT64_MAX
	// The thread's own stack, while it runs on another; otherwise empty.
	uint64_t home_start, home_end;
};

// For each 256 KiB, by hash: 0 if one map has no code there, else one more than the place of the
// range to try first. Most words fail this one test.
struct code_filter {
	const struct code_map *code;
	uint64_t version;
	uint8_t hints[CODE_FILTER_SLOTS];
};

struct sieve {
	struct dictionary *dictionary;
	struct buf *columns; // all of the encoder's
	blocks_compare_fn *compare;
	struct map pages;
	VEC(struct sieve_page *) spare;
	struct code_filter filter;
	uint32_t codes_seen; // one more than the highest that a stack word has had
};

void sieve_init(struct sieve *sieve, struct dictionary *dictionary, struct buf *columns);

// Call it before the three below, whenever the rules may be another process's.
void sieve_prepare(struct sieve *sieve, const struct sieve_rules *rules);

static inline uint64_t word_load(const uint8_t *bytes, unsigned word_bytes)
{
	uint64_t wide;
	uint32_t narrow;
	if (word_bytes == 8) {
		memcpy(&wide, bytes, sizeof(wide));
		return wide;
	}
	memcpy(&narrow, bytes, sizeof(narrow));
	return narrow;
}

// Brings the shadow `key` up to date with `len` bytes of stack from `address`, both whole words.
void sieve_stack(struct sieve *sieve, const struct sieve_rules *rules, uint64_t key,
		 uint64_t address, const uint8_t *bytes, size_t len);

sieved_t sieve_register(struct sieve *sieve, const struct sieve_rules *rules, uint64_t value,
			uint64_t sp);

// 0 unless `value` is an address of code.
sieved_t sieve_code(struct sieve *sieve, const struct sieve_rules *rules, uint64_t value);

void sieve_reset(struct sieve *sieve);
void sieve_deinit(struct sieve *sieve);
