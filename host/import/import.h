// Makes an ordinary result of a perf.data.
#pragma once

#include "host/import/gather.h"

// Writes the stream, the binaries and the receipt of a new result, from a conversion whose reader
// is open. `remote` may be NULL. After a failure the result is of no use.
MUST_USE struct err *import_run(struct conversion *conversion, const struct result *result,
				struct search *search, struct remote *remote,
				struct console *console);
