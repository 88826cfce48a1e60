// How many threads ran, and how many wanted to, at each moment.
#pragma once

#include "host/profile/builder.h"

#define CONCURRENCY_MAX 1024

// A stretch in which the collection was not paused.
struct stretch {
	uint64_t begin_us, end_us;
};

VEC_DECLARE(stretch_vec, struct stretch);

struct concurrency {
	uint32_t cpus; // that the threads ran on
	uint64_t watched_us;
	uint64_t oversubscribed_us; // with more threads running or ready than those CPUs
	uint64_t running_us[CONCURRENCY_MAX + 1]; // by the number of running threads
	uint64_t most_runnable;
};

// Notes that a thread ran, or was ready to, for a while.
void concurrency_note(struct u64_vec *edges, struct stretch stretch, bool running);

// Fills in all but `cpus`, which it needs, and adds the series. It frees the edges.
void concurrency_settle(struct u64_vec *edges, const struct stretch_vec *watched,
			struct builder *builder, struct concurrency *concurrency);
