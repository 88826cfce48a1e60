// Names the mappings that sampled data lies in.
#pragma once

#include "target-agent/sideband.h"

// All zeros is empty. One worker uses it.
struct data_maps {
	struct map processes, names;
};

void data_maps_deinit(struct data_maps *maps);

void data_maps_add(struct data_maps *maps, uint32_t pid, const struct mapping *mapping);
void data_maps_follow(struct data_maps *maps, const struct task_event *event);

// Sets the label for the extra's address. Events before the sample must have been followed.
void data_maps_label(struct data_maps *maps, const struct perf_sample *sample, struct extra *extra);
