// Chooses the events that see a subject within a budget of descriptors, and keeps them in place
// while threads and CPUs come and go.
#pragma once

#include "target-agent/busiest.h"
#include "target-agent/protected_time.h"

#define REACH(kind) PB__REACH__REACH_##kind

struct coverage {
	const struct subject *subject;
	struct events *events;
	struct sideband *sideband;
	Pb__Reach reach;
	bool is_empty;	       // it opens no event
	struct cpu_mask whole; // the CPUs on which every task is sampled
	struct cpu_mask known; // those that have rings, or were warned of
	struct busiest busiest;
	uint64_t doubts_seen;
	uint32_t cpus_rejoined;
	uint32_t stray_sightings; // of a confined subject on other CPUs
};

// Sets `reach` and the number of timers, and opens nothing. `budget` is the number of descriptors
// for sources.
void coverage_init(struct coverage *coverage, const struct subject *subject, struct events *events,
		   struct sideband *sideband, size_t budget);
void coverage_deinit(struct coverage *coverage);

// A launched program is sampled from its exec on. `refused` learns of the processes that
// this user may not sample.
MUST_USE struct err *coverage_open(struct coverage *coverage, struct protected_time *refused);

// The most descriptors that the sources will take.
size_t coverage_descriptors(const struct coverage *coverage);

// Call it a few times a second.
void coverage_tend(struct coverage *coverage);
