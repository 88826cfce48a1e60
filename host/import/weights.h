// What a sample stands for: a count of its event, CPU time, or both.
#pragma once

#include "host/import/processes.h"
#include "host/import/records.h"

// All zeros is empty. An extra points into it until the next one is made.
struct weights {
	struct map counts;		   // the last reading of each counter of a group, plus one
	struct map cpu_times, cpu_threads; // the last sample of derived time on each CPU
	struct extra_count others[EXTRA_OTHERS_MAX];
	size_t other_count;
	uint64_t cpu_ns; // of the sample in hand
	uint64_t total_ns, idle_ns;
};

void weights_deinit(struct weights *weights);

struct extra weights_of(struct weights *weights, struct recorded_events *events,
			struct recorded_sample *sample, struct recorded_thread *thread);
