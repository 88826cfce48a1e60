// The unwound items of one chunk.
#pragma once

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

// An item whose callers are decided at the end of its segment. They replace its sites from `from`
// up to `to`.
struct batch_cut {
	uint32_t item, cut;
	uint32_t from, to;
};

// Items take their sites and extras in turn.
struct batch {
	struct batch *next; // for its receiver
	uint32_t stated_samples;
	uint64_t period_ns;
	VEC(struct sample_thread) threads; // that follow those of the segment's earlier batches
	VEC(struct batch_item) items;
	VEC(struct batch_cut) cuts;
	struct u32_vec sites;
	struct buf extras;
};

void batch_destroy(struct batch *batch);

// Gives an item the sites in `path`, which then changes places with `last`, its thread's last
// stack.
void batch_put_path(struct batch *batch, struct batch_item *item, struct u32_vec *path,
		    struct u32_vec *last);

// What is needed of a thread to put the callers in. Both stacks begin as its last that was
// delivered.
struct batch_thread {
	const struct deep_join *join;
	struct u32_vec unjoined, joined;
};

// Puts in the callers that were decided on. It must get each batch from the first with a cut on.
void batch_join_cuts(struct batch *batch, struct batch_thread *threads);
