// What a profile measures by stack. Metric 0 is CPU time, and 1 + N is the profile's event N. Where
// there are computing tasks, the last is their time on the device, by the stack that enqueued them.
#pragma once

#include "host/profile/profile.h"

#define METRIC_CPU 0
#define METRIC_CPU_NAME "cpu-time"
#define METRIC_DEVICE_NAME "device-time"

// It is one of the metrics only where there are tasks.
static inline uint32_t metric_of_tasks(const struct profile *profile)
{
	return 1 + (uint32_t)profile->table->n_event_name;
}

static inline uint32_t metric_count(const struct profile *profile)
{
	return metric_of_tasks(profile) + (profile->table->n_task_name > 0);
}

static inline uint64_t task_length_ns(const Pb__Profile *table, size_t task)
{
	return table->task_end_ns[task] - MIN(table->task_start_ns[task], table->task_end_ns[task]);
}

// As -metric takes it, and as a column is headed. Neither is safe to print yet.
const char *metric_name(const struct profile *profile, uint32_t metric);
const char *metric_title(const struct profile *profile, uint32_t metric);

// Whether its weights are nanoseconds, and not counts.
bool metric_is_time(const struct profile *profile, uint32_t metric);

bool metric_is_wait(const struct profile *profile, uint32_t metric);

// Whether each of its entries begins at its time and lasts its weight.
static inline bool metric_lasts(const struct profile *profile, uint32_t metric)
{
	return metric == metric_of_tasks(profile) || metric_is_wait(profile, metric);
}

// Whether it is the waits that a thread chose, and not preemption.
static inline bool metric_is_blocking(const struct profile *profile, uint32_t metric)
{
	return str_eq(metric_name(profile, metric), EVENT_WAIT);
}

MUST_USE struct err *metric_find(const struct profile *profile, const char *name, uint32_t *metric);
