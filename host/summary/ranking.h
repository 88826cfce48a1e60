// Sums by a pair of numbers, and lists the greatest, for a summary's tables.
#pragma once

#include "sonde/map.h"
#include "sonde/vec.h"

#define RANKING_SHOWN 10

struct rank {
	uint32_t key, second_key;
	uint64_t ns, count;
	uint64_t estimated_ns; // for the caller to add to
	uint64_t longest_ns;
	uint32_t example; // from the longest
};

// All zeros is empty.
struct ranking {
	struct map index;
	VEC(struct rank) ranks;
};

// The rank lasts until the next call.
struct rank *ranking_add(struct ranking *ranking, uint32_t key, uint32_t second_key, uint64_t ns,
			 uint32_t example);

// Sorts the ranks, greatest first, and gives how many to show. Nothing may be added afterwards.
size_t ranking_finish(struct ranking *ranking);
void ranking_deinit(struct ranking *ranking);
