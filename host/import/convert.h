// Reads all records of a recording, and writes its samples as chunks.
#pragma once

#include "host/base/console.h"
#include "host/import/frames.h"
#include "host/import/mapped.h"
#include "host/import/order.h"
#include "host/import/reader.h"
#include "host/import/weights.h"
#include "host/import/writer.h"

struct record_tally {
	uint64_t samples, first_ns, last_ns;
	uint64_t overrun;   // records for which a buffer had no room
	uint64_t recounted; // the same, as perf asked the kernel at the end
	uint64_t dropped;   // samples that the hardware could not give
	uint64_t throttles, malformed, unknown;
	bool has_trace, has_deferred_chains;
};

// Zero it, open `reader` with `recording`, and set the writer's descriptor.
struct conversion {
	struct recording recording;
	struct reader reader;
	struct writer writer;
	struct order order;
	struct processes processes;
	struct mapped mapped;
	struct frames frames;
	struct weights weights;
	struct encoder *encoder; // from the first sample on
	uint64_t segment_ns;
	struct record_tally tally;
};

void conversion_deinit(struct conversion *conversion);

// It stops early where the reader does, where the writer fails, or with too many processes.
void conversion_run(struct conversion *conversion, struct console *console);
