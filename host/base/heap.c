#include "host/base/heap.h"

#include <malloc.h>
#include <sys/mman.h>

#include "sonde/base.h"

// Two of them fit the 64 MiB that glibc reserves for a thread.
#define STRETCH_BYTES (28 * MIB)

void heap_prepare(void)
{
#ifdef M_MMAP_THRESHOLD
	if (!mallopt(M_MMAP_THRESHOLD, STRETCH_BYTES + MIB) ||
	    !mallopt(M_TRIM_THRESHOLD, 4 * STRETCH_BYTES))
		return;
	// The advice stays with the addresses when the blocks are freed. No page is touched.
	uint8_t *stretches[] = { malloc(STRETCH_BYTES), malloc(STRETCH_BYTES) };
	ARRAY_EACH(stretch, stretches) {
		if (*stretch)
			madvise(*stretch - (uintptr_t)*stretch % (size_t)getpagesize(),
				STRETCH_BYTES, MADV_HUGEPAGE);
		free(*stretch);
	}
#endif
}
