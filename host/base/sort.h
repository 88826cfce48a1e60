// Sorting by address, for tables of a hundred thousand symbols.
#pragma once

#include "sonde/base.h"

// Stable. Each item begins with its key, a uint64_t, and is a whole number of those long.
void sort_by_key(void *items, size_t count, size_t item_bytes);

#define VEC_SORT_BY_KEY(vec) sort_by_key((vec)->at, (vec)->len, sizeof(*(vec)->at))
