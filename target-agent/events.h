// The open events of a collection. Each CPU has a sample ring and a sideband ring, which last as
// long as the collection. Sources, the events that write to them, come and go.
#pragma once

#include <pthread.h>

#include "proto/ring_span.h"
#include "sonde/err.h"
#include "target-agent/cpus.h"
#include "target-agent/ring.h"

#define EVERY_TASK (-1)
#define TIMERS_MAX 2
#define SAMPLER(kind) PB__SAMPLER__SAMPLER_##kind

enum source_flag {
	SOURCE_SIDEBAND = 1, // otherwise it samples
	SOURCE_INHERITED = 2,
	SOURCE_AT_EXEC = 4,
	SOURCE_SECOND_TIMER = 8,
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

struct event_id {
	uint64_t id;
};

struct events {
	const Pb__Plan *plan;
	struct ring_vec samplers, sidebands; // by CPU number
	struct ring_vec extras, switches;    // beside the samplers, where the plan needs them
	size_t switch_ring_bytes;
	struct clock_vec clocks;
	// The timers, of which one runs at a time on each CPU; see dither.h. With the hw sampler,
	// they count cycles.
	size_t timers;
	uint64_t periods_ns[TIMERS_MAX];
	VEC(struct event_id) second_timer_ids; // ascending, as of events_note_ids()
	uint64_t lost_by_closed;

	// The control thread holds this to change the rest, and the dither's thread to use it.
	pthread_mutex_t lock;
	VEC(struct source) sources;
	struct cpu_mask on_second_timer;
	bool sampling;
};

// Maps sample rings for the `sampled` CPUs, and sideband rings for `all`. If the kernel will not
// lock that much memory, it makes the plan's rings smaller.
MUST_USE struct err *events_open(struct events *events, Pb__Plan *plan,
				 const struct cpu_mask *sampled, const struct cpu_mask *all);
void events_close(struct events *events);

// Opens the sideband's event, or the timers. Gives 0, or the reason. A CPU without such a ring is
// passed over.
int events_add(struct events *events, pid_t tid, uint32_t cpu, unsigned flags);

// Closes the sources of one thread, or with EVERY_TASK those of one whole CPU.
void events_remove(struct events *events, pid_t tid, uint32_t cpu);

// Whether a CPU has an event for every task that still counts. Going offline ends that for good.
bool events_cpu_is_watched(struct events *events, uint32_t cpu);

// The sideband goes on during a pause, so that mappings stay known.
void events_set_sampling(struct events *events, bool on);
void events_disable(struct events *events);

// Gives timer 0 or 1 its turn on the `changed` CPUs, and sets the timers of the `repeated` ones
// again as they should be. NULL repeats all.
void events_change_timers(struct events *events, unsigned timer, const struct cpu_mask *changed,
			  const struct cpu_mask *repeated);

// Which timer a sample is from, 0 or 1, if its source was open at events_note_ids(). Call that
// before the workers start.
unsigned events_timer_of(const struct events *events, uint64_t event_id);
void events_note_ids(struct events *events);

// The kernel's own count; 0 unless the plan has a lost counter.
uint64_t events_lost(const struct events *events);

// The CPU time of the tasks that had timers, outside of pauses.
uint64_t events_running_ns(const struct events *events);

// The memory of the kernel's rings that the agent's resident size leaves out. Some kernels count
// the pages that the agent has read, and others none.
uint64_t events_uncounted_bytes(const struct events *events);
