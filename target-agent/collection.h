// One collection, from its start to its end record.
#pragma once

#include "target-agent/program.h"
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
	struct upload upload;
	struct program program;
	struct sampler *sampler;
	struct rlimit descriptor_limit; // as the agent found it
	Pb__StopReason reason;
	uint64_t counted_ns, deadline_ns, stopped_ns, system_ns;
};

void collection_init(struct collection *collection, struct link *link);

// Ends a program that still runs.
void collection_deinit(struct collection *collection);

MUST_USE struct err *collection_start(struct collection *collection, const Pb__Start *start,
				      const struct survey *survey);
void collection_stop(struct collection *collection, Pb__StopReason reason);

// Does what is due; call it whenever the agent wakes. Gives the milliseconds until more is due.
int collection_step(struct collection *collection);
