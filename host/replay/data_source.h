// Names the place that a sampled load or store found its data in.
#pragma once

#include <stdint.h>

// A hit with a latency has a twin, whose event has this after its name and weighs the cycles.
#define EVENT_LATENCY_SUFFIX ":latency"

// From PERF_SAMPLE_DATA_SRC: "L1", "LFB", "L2", "L3", "DRAM", "Remote DRAM"...; NULL if unknown.
const char *data_source_level(uint64_t source);
