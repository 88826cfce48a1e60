// The page's numbers: the call tree, and each sample that passes the query, as columns of varints.
// script/data.js describes them, and reads them.
#pragma once

#include "host/page/listings.h"

// From the first sample until after the last, or until the last wait ends.
struct extent {
	uint64_t begin_us, end_us;
};

// `tree` is the query's, of frames alone. What the columns refer to is added to `names`.
struct extent columns_put(struct buf *out, const struct query *query, const struct nodes *tree,
			  const struct row_keys *keys, struct names *names);
