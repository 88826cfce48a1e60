// From a result's raw data to its profile.
#pragma once

#include "host/base/console.h"
#include "host/binary/search.h"
#include "host/profile/profile.h"
#include "host/result/result.h"

// These three give the merge of all streams, unless `result` is one stream alone.

// Makes the profile anew, and stores it in the result. Debug files found by `search` are stored
// too.
MUST_USE struct err *finalize_result(const struct result *result, struct search *search,
				     struct console *console, struct profile *profile);

// The stored profile. What is missing, damaged, outdated or of another version is made again.
MUST_USE struct err *finalize_gather(const struct result *result, struct search *search,
				     struct console *console, struct profile *profile);

// For a report: the first of those if there are folders to search, and else the second.
MUST_USE struct err *finalize_load(const struct result *result, struct search *search,
				   struct console *console, struct profile *profile);

static inline bool profile_is_partial(const struct profile *profile)
{
	return str_eq(json_get_text(profile->summary, "status"), "partial");
}
