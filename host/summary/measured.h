// The sections of the analyses that count events, and what they share.
#pragma once

#include "host/analysis/analysis.h"
#include "host/profile/builder.h"
#include "host/summary/event_counts.h"
#include "host/summary/sections.h"

#define NO_EVENTS_REASON \
	"this collection opened no event; leave out sampling-mode=ptrace, add -sudo, or for a " \
	"container '--cap-add PERFMON'"

struct measured {
	json_t *summary;
	const struct findings *findings;
	const struct analysis *analysis;
	struct machine machine;
	struct event_counts counts;
	unsigned unused_kinds;	     // a bit for each kind of core that hardly ran the subject
	double seconds, cpu_seconds; // outside of pauses
	double busy_seconds;	     // with the time of protected processes, which no event counts
};

// How many CPUs the subject could have used.
size_t measured_cpus(const struct measured *run);

// CPU Utilization, Kernel Time, and the software events that the plan has or should have.
void usage_add(struct measured *run, bool with_switches);

// The analysis's hardware metrics for the run.
void hardware_metrics_add(struct measured *run);

// Tables of the top functions: their metrics, or else their counts of the first few events.
void function_metrics_add(struct measured *run);
void function_events_add(struct measured *run);

// DRAM bandwidth, also as series in the profile.
void bandwidth_add(struct measured *run);

// Cores in use, time in OpenMP and MPI, and imbalance.
void parallelism_add(struct measured *run);

// Loads by level and by mapping, and page faults by stack and by mapping.
void accesses_add(struct measured *run);

// Which analyses to run next, from the metrics that the summary has by now.
void next_analyses_add(struct measured *run);
