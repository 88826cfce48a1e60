// What can be read about a target's GPUs: their clients, sysfs, their PMUs and nvidia-smi.
#pragma once

#include "host/pmu/gpus.h"
#include "host/pmu/machine.h"

#define GAUGE_FILES_MAX 256

// What nvidia-smi is asked for: the slot, each of these in order, and the name.
enum gpu_gauge {
	GAUGE_BUSY,	   // percent
	GAUGE_MEMORY_BUSY, // percent
	GAUGE_MEMORY_USED, // MB
	GAUGE_POWER,	   // W
	GAUGE_FREQUENCY,   // GHz
	GAUGE_COUNT,
};

// The number in such a file, times `scale`, is in the gauge's unit.
struct gauge_file {
	const char *pattern;
	enum gpu_gauge gauge;
	double scale;
};

// NULL if the path is of no such file.
const struct gauge_file *gauge_file_find(const char *path);

// Whether only nvidia-smi can tell of it, and whether it has clients under /dev/dri or /dev/accel.
bool gpu_needs_tool(const struct gpu *gpu);
bool gpu_is_drm(const struct gpu *gpu);

// NULL if the device has none.
const struct pmu *gpu_pmu(const struct gpu *gpu, const struct machine *machine);

// Sets the plan's watch, unless there is nothing to watch.
void gpus_plan_watch(const struct gpus *gpus, struct facts facts, uint64_t interval_ns,
		     Pb__Plan *plan);

// Adds a group for each engine. Its first event is named "ENGINE-busy"; it counts nanoseconds, or
// else the ticks of which a second event counts all. It fails if this user may not count them.
MUST_USE struct err *gpus_plan_engines(const struct gpus *gpus, const struct machine *machine,
				       Pb__Plan *plan);

// Takes out of the watch, if there is one, what is about whole devices.
void gpus_plan_own_only(Pb__Plan *plan);
