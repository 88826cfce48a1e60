// Whether the runs of a comparison did the same work, as far as their ends tell.
#pragma once

#include "host/base/json.h"

struct run_end {
	const char *name;
	const json_t *summary;
};

// Says which run crashed, was cut short or ended unlike the rest; NULL if none. The caller frees
// it.
char *diff_ends_mismatch(const struct run_end *runs, size_t count);
