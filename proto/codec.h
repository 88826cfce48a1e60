// What the sample encoder and decoder agree on. docs/format.md describes the whole format.
#pragma once

#include "sonde/cursor.h"
#include "sonde/limits.h"

#define SHADOW_PAGE_BYTES 4096
#define CODEC_WINDOW_LOG 17

// A decompressed chunk is each of these in turn: a varint length, then that many bytes.
enum column {
	COLUMN_DEFINITIONS,
	COLUMN_CODE_REGION,
	COLUMN_CODE_OFFSET,
	COLUMN_FLAGS,
	COLUMN_THREAD,
	COLUMN_CPU,
	COLUMN_TIME,
	COLUMN_SPAN,
	COLUMN_REG_CHANGES,
	COLUMN_REG,
	COLUMN_CHAIN_SHAPE,
	COLUMN_CHAIN,
	COLUMN_WORD_GAP,
	COLUMN_WORD,
	COLUMN_WORD_LOW,
	COLUMN_WORD_HIGH,
	COLUMN_EXTRA, // left out when it is empty
	COLUMN_COUNT,
};

// A changed word is 1 + (words skipped << WORD_CLASS_BITS | class) in COLUMN_WORD_GAP; 0 ends them.
#define WORD_CLASS_BITS 2

enum word_class {
	WORD_IS_ZERO,
	WORD_IS_POINTER,  // COLUMN_WORD has half its sieved_t
	WORD_IS_OLD_CODE, // COLUMN_WORD_LOW and _HIGH have its low seven bits, and the rest
	WORD_IS_NEW_CODE, // COLUMN_WORD has how many codes it skips after the highest so far
};

enum item_flag {
	ITEM_PEEK = 1,	    // not a sample: the outer part of a stack, read from outside
	ITEM_IN_KERNEL = 2, // the sample landed in the kernel
	ITEM_USER = 4,	    // it has user registers and stack
	ITEM_EXTRA = 8,	    // it is no plain tick of the timer
};

// What the sieve leaves of a word: 0, an entry of the dictionary, or a pointer into the same stack
// as a distance in words from the word's own address (for a register, from sp).
typedef uint32_t sieved_t;

static inline sieved_t sieved_from_code(uint32_t code)
{
	return code << 1 | 1;
}

static inline sieved_t sieved_from_distance(int64_t words)
{
	return (sieved_t)(zigzag_encode((uint64_t)words) + 1) << 1;
}

static inline bool sieved_is_code(sieved_t word)
{
	return word & 1;
}

static inline uint32_t sieved_code(sieved_t word)
{
	return word >> 1;
}

static inline uint64_t sieved_address(sieved_t word, uint64_t base, unsigned word_bytes)
{
	return base + zigzag_decode((word >> 1) - 1) * word_bytes;
}

// Shadows are keyed by this and the page. Threads share their process's shadow, so coroutines may
// move between them. Each thread has two more, which hold its last two peeks in turn.
static inline uint64_t shadow_key(uint32_t space, unsigned word_bytes)
{
	return (uint64_t)space << 2 | (word_bytes == 4 ? 2 : 0);
}

static inline uint64_t shadow_peek_key(uint32_t thread, unsigned turn)
{
	return (uint64_t)thread << 2 | (turn & 1) << 1 | 1;
}
