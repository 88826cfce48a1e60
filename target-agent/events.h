// The open events of a collection. Each CPU has a sample ring and a sideband ring, which last as
// long as the collection. Sources, the events that write to them, come and go.
#pragma once

#include "proto/record.pb-c.h"
#include "sonde/err.h"
#include "target-agent/cpus.h"
#include "target-agent/ring.h"

#define EVERY_TASK (-1)
#define SAMPLER(kind) PB__SAMPLER__SAMPLER_##kind

enum source_flag {
	SOURCE_SIDEBAND = 1, // otherwise it samples
	SOURCE_INHERITED = 2,
	SOURCE_AT_EXEC = 4,
};

struct source {
	int fd;
	pid_t tid; // or EVERY_TASK
	uint32_t cpu;
	unsigned flags;
	uint64_t count; // as last read
};

// The event that counts cycles on some of the CPUs.
struct clock {
	struct cpu_mask cpus;
	uint32_t type;
	uint64_t config;
};

VEC_DECLARE(clock_vec, struct clock);

struct events {
	const Pb__Plan *plan;
	struct ring_vec samplers, sidebands; // by CPU number
	struct ring_vec extras, switches;    // beside the samplers, where the plan needs them
	size_t switch_ring_bytes;
	struct clock_vec clocks;
	VEC(struct source) sources;
	bool sampling;
	uint64_t lost_by_closed;
};

// Maps sample rings for the `sampled` CPUs, and sideband rings for `all`. If the kernel will not
// lock that much memory, it makes the plan's rings smaller.
MUST_USE struct err *events_open(struct events *events, Pb__Plan *plan,
				 const struct cpu_mask *sampled, const struct cpu_mask *all);
void events_close(struct events *events);

// Gives 0, or the reason. A CPU without such a ring is passed over.
int events_add(struct events *events, pid_t tid, uint32_t cpu, unsigned flags);

// Closes the sources of one thread, or with EVERY_TASK those of one whole CPU.
void events_remove(struct events *events, pid_t tid, uint32_t cpu);

// Whether a CPU has an event for every task that still counts. Going offline ends that for good.
bool events_cpu_is_watched(struct events *events, uint32_t cpu);

// The sideband goes on during a pause, so that mappings stay known.
void events_set_sampling(struct events *events, bool on);
void events_disable(struct events *events);

// The kernel's own count; 0 unless the plan has a lost counter.
uint64_t events_lost(const struct events *events);
