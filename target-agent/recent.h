// For -ring-buffer: holds back the chunks of the last few seconds, and drops older segments whole.
// Any thread may add chunks.
#pragma once

#include "target-agent/outbox.h"

struct held_segment {
	uint32_t lane, number;
	uint64_t last_ns; // when its newest chunk came
	uint64_t samples;
	struct buf frames;
};

struct recent {
	pthread_mutex_t lock;
	uint64_t span_ns;
	size_t bytes, limit_bytes;
	bool squeezed; // the limit cut into the span
	VEC(struct held_segment) segments;
};

void recent_init(struct recent *recent, uint64_t span_ns, size_t limit_bytes);
void recent_deinit(struct recent *recent);

// False if the earlier chunks of its segment are gone, so that it cannot be decoded.
bool recent_add(struct recent *recent, const Pb__Chunk *chunk);

// Moves all that is held to the outbox, and gives the number of samples. Nothing may add by then.
uint64_t recent_release(struct recent *recent, struct outbox *outbox);
