// The last resort of an attach with too many threads: events only for those that use the most CPU
// time, chosen again and again. Nothing reports their mappings, so those are reread from /proc.
#pragma once

#include "sonde/err.h"
#include "target-agent/events.h"
#include "target-agent/sideband.h"

struct ranked_thread {
	uint32_t tid;
	uint64_t ticks, score;
	bool covered;
};

VEC_DECLARE(ranked_vec, struct ranked_thread);

struct busiest {
	struct events *events;
	struct sideband *sideband;
	size_t budget; // of descriptors
	struct ranked_vec threads;
	uint64_t due_ns;
	uint32_t most_threads, places;
};

void busiest_init(struct busiest *busiest, struct events *events, struct sideband *sideband,
		  size_t budget);
void busiest_deinit(struct busiest *busiest);
MUST_USE struct err *busiest_open(struct busiest *busiest);

// Chooses again, unless that would take more than a twentieth of a CPU.
void busiest_tend(struct busiest *busiest);
