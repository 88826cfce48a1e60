// The agent's one way into perf_event_open, and the attributes that a plan stands for.
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "proto/record.pb-c.h"

// A close-on-exec descriptor, or -1 with errno set.
int perf_open(struct perf_event_attr *attr, pid_t pid, int cpu);

// The same, for a member of the group that the descriptor `leader` leads.
int perf_open_member(struct perf_event_attr *attr, pid_t pid, int cpu, int leader);

// The event that takes samples. Both begin disabled.
struct perf_event_attr perf_sampler_attr(const Pb__Plan *plan);

// The event that reports mappings and tasks.
struct perf_event_attr perf_sideband_attr(const Pb__Plan *plan);
