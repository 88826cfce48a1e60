// Finds where a stack differs from its shadow. This loop sees every byte of every sample.
#pragma once

#include "sonde/base.h"

#define SIEVE_BLOCK_BYTES 64

// Gives a bit for each of up to 64 blocks that differs. Neither side need be aligned.
typedef uint64_t blocks_compare_fn(const uint8_t *a, const uint8_t *b, size_t blocks);

struct block_comparer {
	const char *name;
	blocks_compare_fn *compare;
};

// Those that this CPU can run, the fastest first and the portable one last. Gives how many.
size_t block_comparers(const struct block_comparer **list);
