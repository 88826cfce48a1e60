#include "target-agent/events.h"

#include <sys/ioctl.h>

#include "sonde/clock.h"
#include "target-agent/perf.h"

#define RING_MIN_RECORDS 4
#define RING_NEEDED_NS (25 * NS_PER_MS)
#define RECORD_OVERHEAD_BYTES 1024
#define SIDEBAND_MIN_BYTES (16 * KIB)
#define STACK_MIN_BYTES (4 * KIB)

enum outcome {
	OPENED,
	OPEN_FAILED,
	MAP_REFUSED,
};

// A ring belongs to an event on the agent that is never enabled, so it outlives any thread or CPU.
static enum outcome rings_open(struct ring_vec *rings, struct perf_event_attr attr, size_t bytes,
			       const struct cpu_mask *cpus)
{
	CPUS_EACH(cpu, cpus) {
		int fd = perf_open(&attr, 0, (int)cpu);
		if (fd < 0 && errno == ENODEV) // old kernels refuse a CPU that is offline
			continue;
		if (fd < 0)
			return OPEN_FAILED;
		VEC_PUSH(rings, { .fd = fd, .cpu = cpu });
		if (!ring_map(&VEC_LAST(rings), MAX(bytes, (size_t)getpagesize())))
			return MAP_REFUSED;
	}
	return OPENED;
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
	do {
		events_close(events);
		outcome = rings_open(&events->sidebands, perf_sideband_attr(plan),
				     plan->sideband_bytes, all);
		if (outcome == OPENED)
			outcome = rings_open(&events->samplers, perf_sampler_attr(plan),
					     plan->ring_bytes, sampled);
		reason = errno;
	} while (outcome == MAP_REFUSED && plan_shrink(plan));
	if (outcome == OPENED && events->samplers.len)
		return NULL;
	events_close(events);
	if (outcome == MAP_REFUSED)
		return err_new(
			ERR_FAILED,
			"cannot lock memory for even the smallest sample rings: %s; end this "
			"user's other profilers, or raise 'ulimit -l' or "
			"kernel.perf_event_mlock_kb",
			strerror(reason));
	return err_os(reason, "open a sampling event");
}

void events_close(struct events *events)
{
	VEC_EACH(source, &events->sources)
		fd_release(&source->fd);
	VEC_EACH(ring, &events->samplers)
		ring_close(ring);
	VEC_EACH(ring, &events->sidebands)
		ring_close(ring);
	VEC_FREE(&events->sources);
	VEC_FREE(&events->samplers);
	VEC_FREE(&events->sidebands);
}

int events_add(struct events *events, pid_t tid, uint32_t cpu, unsigned flags)
{
	bool is_sideband = flags & SOURCE_SIDEBAND;
	const struct ring_vec *rings = is_sideband ? &events->sidebands : &events->samplers;
	size_t place = VEC_COUNT_UP_TO(rings, cpu, cpu);
	if (!place || rings->at[place - 1].cpu != cpu)
		return 0;
	struct perf_event_attr attr =
		is_sideband ? perf_sideband_attr(events->plan) : perf_sampler_attr(events->plan);
	bool on = is_sideband || events->sampling;
	attr.inherit = (flags & SOURCE_INHERITED) != 0;
	attr.enable_on_exec = on && flags & SOURCE_AT_EXEC;
	attr.exclude_idle = tid == EVERY_TASK && !is_sideband;
	SCOPED_FD int fd = perf_open(&attr, tid, (int)cpu);
	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, rings->at[place - 1].fd) != 0)
		return errno;
	if (on && !attr.enable_on_exec)
		ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
	VEC_PUSH(&events->sources, { fd_take(&fd), tid, cpu, flags, 0 });
	return 0;
}

// Reading an event gives its count, then its lost counter if it has one.
static uint64_t source_value(const struct source *source, size_t index)
{
	uint64_t values[2] = { 0 };
	return read(source->fd, values, sizeof(values)) > 0 ? values[index] : 0;
}

void events_remove(struct events *events, pid_t tid, uint32_t cpu)
{
	for (size_t i = events->sources.len; i--;) {
		struct source *source = &events->sources.at[i];
		if (source->tid != tid || (tid == EVERY_TASK && source->cpu != cpu))
			continue;
		events->lost_by_closed += source_value(source, 1);
		fd_release(&source->fd);
		*source = events->sources.at[--events->sources.len];
	}
}

bool events_cpu_is_watched(struct events *events, uint32_t cpu)
{
	VEC_EACH(source, &events->sources) {
		if (source->tid != EVERY_TASK || source->cpu != cpu ||
		    !(source->flags & SOURCE_SIDEBAND))
			continue;
		uint64_t before = source->count;
		source->count = source_value(source, 0);
		return source->count != before;
	}
	return false;
}

void events_set_sampling(struct events *events, bool on)
{
	events->sampling = on;
	VEC_EACH(source, &events->sources)
		if (!(source->flags & SOURCE_SIDEBAND))
			ioctl(source->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void events_disable(struct events *events)
{
	events_set_sampling(events, false);
	VEC_EACH(source, &events->sources)
		if (source->flags & SOURCE_SIDEBAND)
			ioctl(source->fd, PERF_EVENT_IOC_DISABLE, 0);
}

uint64_t events_lost(const struct events *events)
{
	uint64_t sum = events->lost_by_closed;
	VEC_EACH(source, &events->sources)
		if (events->plan->lost_counter && !(source->flags & SOURCE_SIDEBAND))
			sum += source_value(source, 1);
	return sum;
}
