// Puts the times that a device's own clock gave onto the samples' clock.
//
// A task was queued after its launch was reported, and had ended when its end was. So each task
// bounds the offset between the clocks from both sides. The bound from below is tight when the call
// was quick, and is lent to the neighbours in time, less what the clocks may have drifted.
#pragma once

#include "sonde/vec.h"

#define DEVICE_SPAN_MAX_NS (UINT64_C(1) << 48)
#define DEVICE_TIME_MAX_NS (UINT64_C(1) << 58)

// Times are on the samples' clock, and they and the durations keep to those limits.
struct device_task {
	uint64_t launched_ns; // first: they are sorted by it
	uint64_t skew_ns;     // that, less the device's time of queueing; it may wrap around
	uint64_t wait_ns;     // from queueing to start, on the device's clock
	uint64_t latest_ns;   // it cannot have started later
	uint64_t row;
};

VEC_DECLARE(device_task_vec, struct device_task);

// The tasks of one clock. Sets `starts_ns[row]` for each.
void device_clock_place(struct device_task_vec *tasks, uint64_t *starts_ns);
