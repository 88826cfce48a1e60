// The events of a recording: how their records are laid out, and what their samples stand for.
#pragma once

#include <linux/perf_event.h>

#include "host/import/fields.h"
#include "sonde/map.h"
#include "sonde/vec.h"

#define RECORDED_EVENTS_MAX 1024
#define EVENT_NAME_MAX_BYTES 200

enum event_time {
	EVENT_TIME_NONE,
	EVENT_TIME_CLOCK,   // its period is CPU time
	EVENT_TIME_DERIVED, // cycles at a frequency, so the time between its samples is CPU time
};

struct recorded_event {
	char *name; // NULL until they are settled, unless the file has one
	uint32_t type;
	uint64_t config;
	uint64_t period, frequency; // one of them is 0
	uint64_t sample_type, read_format, branch_type, register_mask;
	bool excludes_user, excludes_kernel, is_inherited;
	bool has_sample_id, marks_exec, has_monotonic_clock;
	enum event_time time;
	uint64_t samples;
	bool has_hits; // its counts are in the stream
};

// All zeros is empty.
struct recorded_events {
	VEC(struct recorded_event) list;
	struct map by_id;
	size_t settled;
};

void recorded_events_deinit(struct recorded_events *events);

// Adds a perf_event_attr with the ids that its records carry. False if there are too many.
bool recorded_events_add(struct recorded_events *events, struct fields attr, struct fields ids);

// NULL if no event has that id.
struct recorded_event *recorded_events_find(const struct recorded_events *events, uint64_t id);

// Names the events that have no name, and chooses those that give CPU time.
void recorded_events_settle(struct recorded_events *events);

// Of those that give CPU time, the first with the most samples so far; or NULL. On a hybrid CPU
// there is one for each kind of core, and a program may never have run on the first kind.
const struct recorded_event *recorded_events_timer(const struct recorded_events *events);

// The CPU time that a sample stands for if it says nothing else.
uint64_t recorded_event_interval_ns(const struct recorded_event *event);
