// One collection, from its start to its end record.
#pragma once

#include "target-agent/relay.h"
#include "target-agent/sampler.h"
#include "target-agent/survey.h"
#include "target-agent/upload.h"

enum collection_state {
	COLLECTION_IDLE,
	COLLECTION_RUNNING,
	COLLECTION_STOPPING, // sampling is over; the program was asked to end
	COLLECTION_ENDED,
};

struct collection {
	enum collection_state state;
	struct outbox outbox;
	struct files files;
	struct relay relay;
	struct upload upload, library;
	struct injection injection;
	struct program program;
	struct subject subject;
	struct sampler *sampler;
	char *spool_dir;
	struct rlimit descriptor_limit; // as the agent found it
	size_t descriptors;		// as it raised it
	struct rusage reaped_before;	// by the shell that became this agent
	Pb__StopReason reason;
	uint64_t data_limit_bytes;
	uint64_t started_ns, tended_ns, sensed_ns, stopped_ns;
	uint64_t deadline_ns, resume_ns; // UINT64_MAX for never
	uint64_t pause_began_ns;	 // 0 while sampling
	uint64_t paused_ns;		 // in the pauses that are over
	uint64_t last_command;
	uint32_t marks;
};

void collection_init(struct collection *collection, struct link *link);

// Ends a launched program that still runs, and frees all but the relay.
void collection_deinit(struct collection *collection);

// Whether the program gets the controller's own descriptors, and stays in its process group.
static inline bool start_shares_terminal(const Pb__Start *start)
{
	return start->program && start->n_stdio == 3 && !start->detached;
}

MUST_USE struct err *collection_start(struct collection *collection, const Pb__Start *start,
				      const struct survey *survey);
void collection_stop(struct collection *collection, Pb__StopReason reason);
void collection_command(struct collection *collection, const Pb__Command *command,
			Pb__Status *answer);

// Does what is due; call it whenever the agent wakes. Gives the milliseconds until more is due.
int collection_step(struct collection *collection);
