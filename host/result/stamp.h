// Tells whether a stream's raw data has moved on since its profile was made. It holds no dates, so
// a copy of a result keeps its profiles, and it needs no lock.
#pragma once

#include "host/result/result.h"

enum stamp_word {
	STAMP_STREAM,  // 1 + its size, or 0 if it cannot be read
	STAMP_RECEIPT, // the same
	STAMP_LIVE,
	STAMP_WORDS,
};

struct stamp {
	uint64_t words[STAMP_WORDS];
};

// Take it before reading the data.
struct stamp stamp_take(const struct result *stream);

// Whether the raw data is shorter than it was.
bool stamp_has_shrunk(const struct stamp *now, const uint64_t *then, size_t words);

// Raw data that has been removed or cut has nothing to add to a profile.
bool stamp_is_covered(const struct stamp *now, const uint64_t *then, size_t words);
