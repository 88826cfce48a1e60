// A running collection: its events, and the workers that drain them.
#pragma once

#include "target-agent/coverage.h"
#include "target-agent/dither.h"
#include "target-agent/hindrance.h"
#include "target-agent/inlet_worker.h"
#include "target-agent/meter.h"
#include "target-agent/sensors.h"
#include "target-agent/tracer.h"
#include "target-agent/watch.h"
#include "target-agent/worker.h"

// What the pointers name outlives the sampler, except for the request.
struct sampler_setup {
	const Pb__Start *request;
	const struct subject *subject;
	struct program *program;
	struct files *files;
	struct jit_files *jit;
	struct injection *injection;
	size_t descriptor_limit;
};

// What fills the rings.
enum feed {
	FEED_NONE, // there are none, so the plan can be carried out where perf_event_open is
		   // refused
	FEED_EVENTS,
	FEED_TRACER,
};

struct sampler {
	Pb__Plan plan; // as carried out; its lists are the request's, and go after sampler_start()
	enum feed feed;
	struct events events;
	struct family family;
	struct sideband sideband;
	struct coverage coverage;
	struct dither dither;
	struct tracer tracer; // takes the place of the coverage and its events
	struct groups groups;
	struct sensors sensors;
	struct hindrance hindrance;
	struct meter meter;
	struct protected_time protected_time;
	struct recent recent;
	struct worker_context context;
	VEC(struct worker *) workers;
	struct injection *injection;
	struct inlet_worker *inlet_worker;
	struct watch *watch;
	uint64_t counted_lost;
	uint64_t kept_samples; // by a ring buffer, once it is stopped
	uint64_t ring_bytes;   // that the agent's resident size leaves out
	uint32_t counts;       // calls of sampler_count()
	ProtobufCBinaryData protected_names[PROTECTED_NAMES_MAX];
	bool started, stopped;
};

// Opens the events. Nothing reaches the outbox but warnings, until sampler_start().
MUST_USE struct err *sampler_create(const struct sampler_setup *setup, struct sampler **out);

// Unless the request says "paused", sampling begins now, or for a program when it execs.
MUST_USE struct err *sampler_start(struct sampler *sampler, bool paused);

void sampler_set_paused(struct sampler *sampler, bool paused);

// Stops sampling, and returns when every sample is in the outbox. It may be called again.
void sampler_stop(struct sampler *sampler);

// Call it twice a second.
void sampler_tend(struct sampler *sampler);

// Reads the sensors, if the plan has any. Call it five times a second.
void sampler_sense(struct sampler *sampler);

// What the counters point to lasts until the next call.
void sampler_count(struct sampler *sampler, Pb__Counters *counters);
void sampler_destroy(struct sampler *sampler);
