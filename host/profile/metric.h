// What a profile measures by stack. Metric 0 is CPU time, and 1 + N is the profile's event N.
#pragma once

#include "host/profile/profile.h"

#define METRIC_CPU 0
#define METRIC_CPU_NAME "cpu-time"

static inline uint32_t metric_count(const struct profile *profile)
{
	return 1 + (uint32_t)profile->table->n_event_name;
}

// As -metric takes it, and as a column is headed. Neither is safe to print yet.
const char *metric_name(const struct profile *profile, uint32_t metric);
const char *metric_title(const struct profile *profile, uint32_t metric);

// Whether its weights are nanoseconds, and not counts.
bool metric_is_time(const struct profile *profile, uint32_t metric);

// Whether each of its hits begins at its time and lasts its weight.
bool metric_is_wait(const struct profile *profile, uint32_t metric);

// Whether it is the waits that a thread chose, and not preemption.
static inline bool metric_is_blocking(const struct profile *profile, uint32_t metric)
{
	return str_eq(metric_name(profile, metric), EVENT_WAIT);
}

MUST_USE struct err *metric_find(const struct profile *profile, const char *name, uint32_t *metric);
