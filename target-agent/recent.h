// For -ring-buffer: holds back the chunks of the last few seconds, and drops older segments whole.
// What is kept begins at a baseline, a reading of the counters, so that the host can square its
// samples with the kernel's account. Any thread may add chunks.
#pragma once

#include "target-agent/outbox.h"

struct held_segment {
	uint32_t lane, number;
	bool is_open;	  // its lane may add to it, so it cannot be dropped
	uint64_t last_ns; // when its newest chunk came
	int64_t lead_ns;  // the most that an item's time was ahead of that clock
	uint64_t samples;
	struct buf frames;
};

struct recent {
	pthread_mutex_t lock;
	uint64_t span_ns;
	size_t bytes, limit_bytes;
	uint64_t squeezed_ns; // up to when the limit took what the span would keep
	VEC(struct held_segment) segments;
	VEC(Pb__Baseline) baselines; // the first is where the kept time begins
	// When there last was a chunk or CPU time, and the kernel's count by then. An idle subject
	// does not push its samples out.
	uint64_t active_ns, active_cpu_ns;
};

void recent_init(struct recent *recent, uint64_t span_ns, size_t limit_bytes);
void recent_deinit(struct recent *recent);

// `newest_ns` is the time of its last item. Each lane's chunks must come in order.
void recent_add(struct recent *recent, const Pb__Chunk *chunk, uint64_t newest_ns);

// Call it twice a second.
void recent_note_counters(struct recent *recent, const Pb__Counters *counters);

// Moves all that is held to the outbox, and gives the number of samples. Nothing may add by then.
uint64_t recent_release(struct recent *recent, struct outbox *outbox);

// After that: where the kept time begins, or NULL if the limit left too little to tell.
Pb__Baseline *recent_baseline(struct recent *recent);
