// The open events of a collection: on each CPU, a sampler and a sideband event with their rings.
#pragma once

#include "proto/record.pb-c.h"
#include "sonde/err.h"
#include "target-agent/ring.h"

struct events {
	struct ring_vec samplers, sidebands;
};

// Opens events that start when `pid` execs, and follow its threads and children. If the kernel
// will not lock that much memory, it makes the plan's rings smaller.
MUST_USE struct err *events_open(struct events *events, Pb__Plan *plan, pid_t pid);
void events_disable(struct events *events);
void events_close(struct events *events);

// CPU time of all tasks so far, in the kernel too.
uint64_t events_task_clock_ns(const struct events *events);

// The kernel's own count; 0 unless the plan has a lost counter.
uint64_t events_lost(const struct events *events);
