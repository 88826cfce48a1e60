// Turns the items that carry extras into hits: samples of events, and waits; and into computing
// tasks.
#pragma once

#include "host/replay/modules.h"
#include "host/replay/waits.h"

// One item, unwound.
struct unwound_item {
	uint32_t stack, thread, cpu;
	uint64_t time_us; // since the start
	bool truncated;
	struct cursor extra;
};

// What is left for the caller to record.
struct item_worth {
	bool is_sample;
	uint64_t cpu_ns;
};

struct hits *hits_create(const struct stream *stream, struct modules *modules);

// Items may come in any order, and from one thread at a time.
struct item_worth hits_add(struct hits *hits, const struct unwound_item *item);

// Adds what needs all items to the profile, and frees `hits`.
void hits_finish(struct hits *hits, struct wait_tally *tally);
