// Decodes one segment and unwinds its items. Segments are independent, so any thread may take one.
#pragma once

#include "host/replay/sites.h"
#include "host/unwind/unwind.h"
#include "proto/encoder.h"

// Its stack, outermost first, is `kept` sites of its thread's last one, and `fresh` more.
struct batch_item {
	uint64_t time_us;
	uint32_t thread, cpu;
	uint32_t kept, fresh;
	uint32_t extra_bytes;
	enum stack_end end;
};

// What came of one chunk. Items take their sites and extras in turn.
struct batch {
	struct batch *next; // for its receiver
	uint32_t stated_samples;
	uint64_t period_ns;
	VEC(struct sample_thread) threads; // that follow those of the segment's earlier batches
	VEC(struct batch_item) items;
	struct u32_vec sites;
	struct buf extras;
};

void batch_destroy(struct batch *batch);

struct segment_job {
	struct modules *modules;
	struct sites *sites;
	const struct stream_chunk *chunks;
	size_t chunk_count;
	// Gets one batch for each chunk, in order, and owns it.
	void (*deliver)(struct segment_job *job, struct batch *batch);
};

void segment_unwind(struct segment_job *job);
