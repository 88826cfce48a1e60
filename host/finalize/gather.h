// Finalizes each of a result's many streams, and merges their profiles.
#pragma once

#include "host/finalize/finalize.h"
#include "host/whole/roster.h"

// Unless `anew`, it takes the stored merge and the streams' stored profiles where they are current.
MUST_USE struct err *gather_streams(const struct result *result, bool anew, struct search *search,
				    struct console *console, struct profile *profile);

// Merges the streams of a roster that the caller has found and changed, and does not store that. It
// leaves the roster empty.
MUST_USE struct err *gather_roster(const struct result *result, struct roster *roster,
				   struct search *search, struct console *console,
				   struct profile *profile);

MUST_USE struct err *finalize_adopt(const struct result *result, struct buf *packed,
				    struct profile *profile);
