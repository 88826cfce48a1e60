// Arrays of many megabytes. Filling one costs more in page faults than in work, unless its pages
// are huge.
#pragma once

#include <sys/mman.h>

#include "sonde/base.h"

#define HUGE_PAGE_BYTES (2 * MIB)

// As mem_zalloc().
static inline void *bulk_zalloc(size_t count, size_t size)
{
	uint8_t *block = mem_zalloc(count, size);
	size_t skipped = -(uintptr_t)block % HUGE_PAGE_BYTES;
	if (count * size >= skipped + HUGE_PAGE_BYTES)
		madvise(block + skipped, (count * size - skipped) & -HUGE_PAGE_BYTES,
			MADV_HUGEPAGE);
	return block;
}

// For an empty vector. Room that is never used costs nothing.
#define VEC_RESERVE_BULK(vec, count) \
	((vec)->cap = (count), (vec)->at = bulk_zalloc((vec)->cap, sizeof(*(vec)->at)))
