// The source and the instructions of the hottest functions. A sampled row has a key, by which the
// page sums up the samples that it has selected.
#pragma once

#include "host/page/names.h"
#include "host/report/report.h"

struct row_keys {
	uint32_t line, instruction; // 0 outside the listed functions
};

// `tree` is of frames alone, with every metric weighed. `keys` has room for each location.
json_t *listings_make(const struct report_request *request, const struct nodes *tree,
		      struct names *names, struct row_keys *keys);
