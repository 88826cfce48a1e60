#include "host/profile/preorder.h"

uint32_t *preorder_make(const uint32_t *parents, size_t count,
			int (*compare)(const void *, const void *, void *), void *context)
{
	// The children of node N end up from starts[N] to starts[N + 1].
	SCOPED_FREE uint32_t *starts = mem_zalloc(count + 1, sizeof(*starts));
	SCOPED_FREE uint32_t *children = mem_zalloc(count, sizeof(*children));
	for (size_t node = 1; node < count; node++)
		starts[parents[node]]++;
	for (size_t node = 0; node < count; node++)
		starts[node + 1] += starts[node];
	for (size_t node = count; node-- > 1;)
		children[--starts[parents[node]]] = (uint32_t)node;

	uint32_t *order = mem_zalloc(count, sizeof(*order));
	SCOPED_FREE uint32_t *pending = mem_zalloc(count, sizeof(*pending));
	for (size_t done = 0, waiting = count > 0; waiting;) {
		uint32_t node = order[done++] = pending[--waiting];
		size_t siblings = starts[node + 1] - starts[node];
		if (siblings > 1)
			qsort_r(children + starts[node], siblings, sizeof(*children), compare,
				context);
		while (siblings)
			pending[waiting++] = children[starts[node] + --siblings];
	}
	return order;
}
