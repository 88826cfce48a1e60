// A running perf_event_open collection: its events, and the workers that drain them.
#pragma once

#include "target-agent/events.h"
#include "target-agent/worker.h"

struct sampler {
	Pb__Plan plan; // as carried out
	struct events events;
	struct jit_files jit;
	struct sideband sideband;
	struct worker_context context;
	VEC(struct worker *) workers;
};

// Sampling begins when `pid` execs.
MUST_USE struct err *sampler_create(const Pb__Plan *plan, pid_t pid, struct files *files,
				    struct sampler **out);

// Stops sampling, and returns when every sample is in the outbox. It may be called again.
void sampler_stop(struct sampler *sampler);

void sampler_count(struct sampler *sampler, Pb__Counters *counters);
void sampler_destroy(struct sampler *sampler);
