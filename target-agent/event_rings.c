// The rings of a collection: how large they are, and their making.
#include "proto/message.h"
#include "proto/ring_span.h"
#include "sonde/clock.h"
#include "target-agent/events.h"
#include "target-agent/perf.h"
#include "target-agent/procfs.h"
#include "target-agent/shortage.h"

#define RING_MIN_RECORDS 4
#define SIDEBAND_MIN_BYTES (16 * KIB)
#define STACK_MIN_BYTES (4 * KIB)
#define EVENT_RINGS_BYTES (64 * MIB) // in all
#define EVENT_RING_MAX_BYTES (8 * MIB)
#define EVENT_RING_MIN_BYTES (64 * KIB)
#define EVENT_RING_RECORDS 256
#define SWITCH_RING_BYTES (512 * KIB)

enum outcome {
	OPENED,
	OPEN_FAILED,
	MAP_REFUSED,
};

// A ring belongs to an event on the agent that is never enabled, so it outlives any thread or CPU.
static enum outcome rings_open(struct ring_vec *rings, enum ring_use use,
			       struct perf_event_attr attr, size_t bytes,
			       const struct cpu_mask *cpus)
{
	CPUS_EACH(cpu, cpus) {
		int fd = perf_open(&attr, 0, (int)cpu);
		if (fd < 0 && errno == ENODEV) // old kernels refuse a CPU that is offline
			continue;
		if (fd < 0)
			return OPEN_FAILED;
		VEC_PUSH(rings, { .fd = fd, .cpu = cpu, .use = use });
		if (!ring_map(&VEC_LAST(rings), MAX(bytes, (size_t)getpagesize())))
			return MAP_REFUSED;
	}
	return OPENED;
}

// Waking costs as much as several samples, so a worker sleeps for as long as the rest of the ring
// still covers its wait for a CPU. Root's workers go first, and wait least.
static size_t wakes_a_ring(const Pb__Plan *plan)
{
	return ring_span_ns(plan) < 2 * RING_NEEDED_NS ? 5 : geteuid() ? 3 : 2;
}

static enum outcome all_rings_open(struct events *events, const struct cpu_mask *sampled,
				   const struct cpu_mask *all)
{
	const Pb__Plan *plan = events->plan;
	const struct {
		struct ring_vec *rings;
		size_t bytes;
	} kinds[RING_USE_COUNT] = {
		[RING_PLAIN] = { &events->samplers,
				 plan->sampler == SAMPLER(NONE) ? 1 : plan->ring_bytes },
		[RING_EVENTS] = { &events->extras, plan->event_ring_bytes },
		[RING_SWITCHES] = { &events->switches, events->switch_ring_bytes },
	};
	struct perf_event_attr attr = perf_sideband_attr(plan);
	enum outcome outcome =
		rings_open(&events->sidebands, RING_PLAIN, attr, plan->sideband_bytes, all);
	for (enum ring_use use = 0; use < RING_USE_COUNT && outcome == OPENED; use++) {
		attr.wakeup_watermark =
			(uint32_t)(kinds[use].bytes / (use == RING_PLAIN ? wakes_a_ring(plan) : 5));
		if (kinds[use].bytes)
			outcome =
				rings_open(kinds[use].rings, use, attr, kinds[use].bytes, sampled);
	}
	return outcome;
}

static bool samples_events(const Pb__Plan *plan)
{
	bool samples = plan->waits && plan->sample_kernel && plan->stack_bytes;
	for (size_t i = 0; i < plan->n_groups; i++)
		for (size_t j = 0; j < plan->groups[i]->n_events; j++)
			samples |= plan->groups[i]->events[j]->period ||
				   plan->groups[i]->events[j]->frequency;
	return samples;
}

// Events can come in bursts, so they get rings of their own, and cannot crowd the timer out.
static void event_rings_size(struct events *events, Pb__Plan *plan, size_t cpus)
{
	size_t bytes = EVENT_RING_MAX_BYTES;
	while (plan->event_ring_bytes
		       ? bytes > plan->event_ring_bytes
		       : bytes > plan->ring_bytes && bytes > EVENT_RINGS_BYTES / cpus)
		bytes /= 2;
	PB_SET(plan, event_ring_bytes,
	       samples_events(plan) ? (uint32_t)MAX(bytes, EVENT_RING_MIN_BYTES) : 0);
	events->switch_ring_bytes = plan->waits ? SWITCH_RING_BYTES : 0;
}

// Halves whichever of those is larger than the timer's ring warrants.
static bool event_rings_shrink(struct events *events, Pb__Plan *plan)
{
	if (plan->event_ring_bytes > MAX(plan->ring_bytes / 2, EVENT_RING_MIN_BYTES))
		plan->event_ring_bytes /= 2;
	else if (events->switch_ring_bytes > MAX(plan->ring_bytes / 4, SIDEBAND_MIN_BYTES))
		events->switch_ring_bytes /= 2;
	else
		return false;
	return true;
}

static void clocks_list(struct events *events, const Pb__Plan *plan)
{
	for (size_t i = 0; i < plan->n_clocks; i++) {
		const Pb__Group *group = plan->clocks[i];
		SCOPED_FREE char *cpus = pb_to_text(group->cpus);
		if (group->n_events)
			VEC_PUSH(&events->clocks, { cpus_parse(cpus), group->events[0]->type,
						    group->events[0]->config });
	}
}

// Halves the rings, and the stack copy once too few would fit.
static bool plan_shrink(Pb__Plan *plan)
{
	if (plan->ring_bytes / 2 <
	    MAX((size_t)getpagesize(), STACK_MIN_BYTES * 2 * RING_MIN_RECORDS))
		return false;
	plan->ring_bytes /= 2;
	plan->sideband_bytes =
		MIN(plan->sideband_bytes, MAX(plan->ring_bytes / 4, SIDEBAND_MIN_BYTES));
	uint64_t each = plan->ring_bytes / MAX(RING_NEEDED_NS / plan->period_ns, RING_MIN_RECORDS);
	each = MAX(each, STACK_MIN_BYTES + RECORD_OVERHEAD_BYTES) - RECORD_OVERHEAD_BYTES;
	plan->stack_bytes = (uint32_t)MIN(plan->stack_bytes, each / 8 * 8);
	return true;
}

struct err *events_open(struct events *events, Pb__Plan *plan, const struct cpu_mask *sampled,
			const struct cpu_mask *all)
{
	enum outcome outcome;
	int reason;
	events->plan = plan;
	event_rings_size(events, plan, MAX(cpus_count(sampled), 1));
	do {
		events_close(events);
		outcome = all_rings_open(events, sampled, all);
		reason = errno;
	} while (outcome == MAP_REFUSED && (event_rings_shrink(events, plan) || plan_shrink(plan)));
	if (outcome == OPENED && events->samplers.len) {
		uint32_t most =
			MAX(plan->event_ring_bytes / EVENT_RING_RECORDS, 2 * STACK_MIN_BYTES);
		most = plan->event_stack_bytes ? plan->event_stack_bytes / 8 * 8 : most;
		PB_SET(plan, event_stack_bytes, MIN(plan->stack_bytes, most));
		clocks_list(events, plan);
		return NULL;
	}
	events_close(events);
	if (outcome == MAP_REFUSED)
		return err_new(
			ERR_FAILED,
			"cannot lock memory for even the smallest sample rings: %s; end this "
			"user's other profilers, or raise 'ulimit -l' or "
			"kernel.perf_event_mlock_kb",
			strerror(reason));
	return shortage_of_events(reason, "open a sampling event");
}

void events_close(struct events *events)
{
	VEC_EACH(source, &events->sources)
		fd_release(&source->fd);
	VEC_FREE(&events->sources);
	VEC_FREE(&events->second_timer_ids);
	VEC_FREE(&events->clocks);
	struct ring_vec *all[] = { &events->samplers, &events->sidebands, &events->extras,
				   &events->switches };
	ARRAY_EACH(rings, all) {
		for (size_t i = 0; i < (*rings)->len; i++)
			ring_close(&(*rings)->at[i]);
		VEC_FREE(*rings);
	}
}

uint64_t events_uncounted_bytes(const struct events *events)
{
	const struct ring_vec *all[] = { &events->samplers, &events->sidebands, &events->extras,
					 &events->switches };
	SCOPED_BUF struct buf text = { 0 };
	uint64_t bytes = 0;
	ARRAY_EACH(rings, all)
		VEC_EACH(ring, *rings)
			bytes += ring->has_bell ? 0 : ring->bytes + (size_t)getpagesize();
	procfs_read((uint32_t)getpid(), "smaps", &text);
	for (const char *at = buf_text(&text);
	     (at = strstr(at, "[perf_event]\n")) && (at = strstr(at, "\nRss:"));)
		bytes -= MIN(bytes, strtoull(at + strlen("\nRss:"), NULL, 10) * KIB);
	return bytes;
}
