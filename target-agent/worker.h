// A thread that drains the sample rings of a few CPUs into the outbox, whatever the link does.
#pragma once

#include "target-agent/groups.h"
#include "target-agent/protected_time.h"
#include "target-agent/recent.h"
#include "target-agent/tasks.h"

// What a worker shares with the others. It all outlives them.
struct worker_context {
	const Pb__Plan *plan;
	const struct events *events;
	const struct groups *groups;
	struct sideband *sideband;
	struct outbox *outbox;
	struct protected_time *protected_time;
	struct slips *slips;   // of each timer
	struct recent *recent; // takes the chunks in the outbox's place, or is NULL
	bool may_double;       // a thread may have two events on one CPU
	int stop_fd;	       // readable once the events are disabled
	// The rest is changed and read atomically.
	uint64_t paused;
	uint64_t roll_calls; // raise it to have every thread looked at
	uint64_t samples, lost[RING_USE_COUNT], spool_lost, throttles;
	uint64_t cycles, cycle_samples;
};

// It takes all rings of the CPUs of these sample rings. NULL, with errno set, if no thread can be
// made.
struct worker *worker_start(struct worker_context *context, uint32_t lane, struct ring *rings,
			    size_t count);

// Waits until the worker has drained its rings for the last time, and destroys it.
void worker_join(struct worker *worker);
