// Ranges of addresses that may overlap, and the search for those around one address.
#pragma once

#include "sonde/vec.h"

#define RANGES_TRIED_MAX 4096

struct owned_range {
	uint64_t start, end;
	uint64_t reach; // the furthest end of this and all earlier ones, once sorted
	uint32_t owner; // an index into a table of the caller's
};

VEC_DECLARE(owned_ranges, struct owned_range);

// Those with the same start keep their order.
void ranges_sort(struct owned_ranges *ranges);

struct range_search {
	const struct owned_ranges *ranges;
	uint64_t address;
	size_t left, tried;
};

static inline struct range_search ranges_around(const struct owned_ranges *sorted, uint64_t address)
{
	return (struct range_search){ sorted, address, VEC_COUNT_UP_TO(sorted, start, address), 0 };
}

// Each range that holds the address, from the last to the first; then NULL.
static inline const struct owned_range *range_search_next(struct range_search *search)
{
	while (search->left && search->tried++ < RANGES_TRIED_MAX) {
		const struct owned_range *range = &search->ranges->at[--search->left];
		if (search->address < range->end)
			return range;
		if (range->reach <= search->address)
			break;
	}
	return NULL;
}
