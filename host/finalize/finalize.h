// From a result's raw data to its profile.
#pragma once

#include "host/base/console.h"
#include "host/binary/search.h"
#include "host/profile/profile.h"
#include "host/result/result.h"

// Makes the profile anew, and stores it in the result. Debug files found by `search` are stored
// too. Both of these give the merge of all streams, unless `result` is one stream alone.
MUST_USE struct err *finalize_result(const struct result *result, struct search *search,
				     struct console *console, struct profile *profile);

// The stored profile. If that is missing, damaged or of another version, it is made again.
MUST_USE struct err *finalize_load(const struct result *result, struct search *search,
				   struct console *console, struct profile *profile);

static inline bool profile_is_partial(const struct profile *profile)
{
	return str_eq(json_get_text(profile->summary, "status"), "partial");
}
