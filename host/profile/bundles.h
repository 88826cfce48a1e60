// Sums up the entries that a query cannot tell apart, so that the rest of its work does not grow
// with the number of samples.
#pragma once

#include "host/profile/query.h"

struct bundle {
	struct subject subject;
	uint32_t stack, metric;
	uint64_t weight, count;
	uint64_t estimated_weight, estimated_count; // of those
};

VEC_DECLARE(bundles, struct bundle);

// Without `by_stack`, only the innermost frame counts.
void bundles_gather(struct bundles *bundles, const struct profile *profile,
		    const struct query *query, bool by_stack);
