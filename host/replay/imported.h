// What is different about a stream that was made from a perf.data. Its facts tell.
#pragma once

#include "host/replay/modules.h"

#define IMPORT_FACT_FILE "import.file"
#define IMPORT_FACT_COMMAND "import.command"   // perf's own
#define IMPORT_FACT_SAMPLING "import.sampling" // the events and their rates, in words
#define IMPORT_FACT_EVENTS "import.events"     // a line for each: "SAMPLES NAME"
#define IMPORT_FACT_TIME "import.cpu_time"     // "measured", "derived" or "none"
#define IMPORT_FACT_LOST "import.lost_samples"
#define IMPORT_FACT_ANCHOR "import.kernel_anchor"   // "ADDRESS SYMBOL"
#define IMPORT_FACT_MODULES "import.kernel_modules" // a line for each: "START END [NAME]"

bool stream_is_imported(const struct stream *stream);

// A recording of a whole system lacks binaries by the dozen, so they share a warning. `command`
// finalizes again.
void imported_warn_of_missing(struct str_vec *warnings, const struct modules *modules,
			      uint64_t total_ns, const char *command);
