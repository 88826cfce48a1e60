// What a stream's GPUs did over time, from all that the agent read about them.
#pragma once

#include "host/pmu/gpu_sources.h"
#include "host/replay/stream.h"
#include "host/summary/spans.h"

#define ACTIVITY_TRACKS_MAX 4096

enum activity_source {
	SOURCE_CLIENTS, // of the subject; the others are about whole devices
	SOURCE_PMU,
	SOURCE_SYSFS,
	SOURCE_NVIDIA_SMI,
};

struct activity_key {
	size_t gpu;
	enum activity_source source;
	enum gpu_gauge gauge;
	uint32_t pid;	    // 0 for all
	const char *engine; // empty for all
};

// Between its spans, a track of clients is 0 and any other is unknown.
struct activity_track {
	struct activity_key key; // owns `engine`
	char *process;		 // with a pid
	double capacity;	 // how many engines it stands for; GAUGE_BUSY counts the busy ones
	struct spans spans;
	// For the memory of clients: the part of `spans` that is in shared buffers, and what other
	// clients have in such buffers, which is taken for the same and left out.
	struct spans shared, repeated;
};

struct activity {
	struct gpus gpus;
	bool opened[GPUS_MAX]; // by the subject
	VEC(struct activity_track) tracks;
	struct map index;
	uint32_t hidden;   // the most processes at a time whose clients were missed
	uint64_t read_ns;  // the time of the last reading
	char *pmu_problem; // why an engine was not counted; or NULL
	struct {
		char *complaint;  // its first line that was no reading; or NULL
		uint64_t last_ns; // of its last reading; 0 if there was none
		bool ended;
	} tool;
};

void activity_init(struct activity *activity, const struct stream *stream);
void activity_deinit(struct activity *activity);

// Finds or adds a track, which may move the others. NULL if there are too many.
struct activity_track *activity_track(struct activity *activity, struct activity_key key);

// Each reader takes all of a stream that has a plan with a watch.
void activity_read_clients(struct activity *activity, const struct stream *stream);
void activity_read_gauges(struct activity *activity, const struct stream *stream);
void activity_read_pmus(struct activity *activity, const struct stream *stream);
