// Decodes one segment and unwinds its items. Segments are independent, so any thread may take one.
#pragma once

#include "host/replay/batch.h"
#include "host/replay/sites.h"

struct segment_job {
	struct modules *modules;
	struct sites *sites;
	const struct stream_chunk *chunks;
	size_t chunk_count;
	// Gets one batch for each chunk, in order, and owns it.
	void (*deliver)(struct segment_job *job, struct batch *batch);
};

void segment_unwind(struct segment_job *job);
