#include "target-agent/events.h"

#include <sys/ioctl.h>

#include "target-agent/trial.h"

static int cycles_open(const struct events *events, struct perf_event_attr *attr, pid_t tid,
		       uint32_t cpu)
{
	for (size_t i = 0; i < events->clocks.len; i++) {
		if (cpus_has(&events->clocks.at[i].cpus, cpu)) {
			attr->type = events->clocks.at[i].type;
			attr->config = events->clocks.at[i].config;
		}
	}
	int fd = perf_open(attr, tid, (int)cpu);
	if (fd < 0 && !(errno = trial_settle(attr, tid, (int)cpu)))
		fd = perf_open(attr, tid, (int)cpu);
	return fd;
}

int events_add(struct events *events, pid_t tid, uint32_t cpu, unsigned flags)
{
	bool is_sideband = flags & SOURCE_SIDEBAND;
	bool is_cycles = !is_sideband && events->plan->sampler == SAMPLER(HW);
	const struct ring *ring =
		ring_of_cpu(is_sideband ? &events->sidebands : &events->samplers, cpu);
	if (!ring || (!is_sideband && events->plan->sampler == SAMPLER(NONE)))
		return 0;
	struct perf_event_attr attr =
		is_sideband ? perf_sideband_attr(events->plan) : perf_sampler_attr(events->plan);
	bool on = is_sideband || events->sampling;
	attr.inherit = (flags & SOURCE_INHERITED) != 0;
	attr.enable_on_exec = on && flags & SOURCE_AT_EXEC;
	attr.exclude_idle = tid == EVERY_TASK && !is_sideband && !is_cycles;
	SCOPED_FD int fd =
		is_cycles ? cycles_open(events, &attr, tid, cpu) : perf_open(&attr, tid, (int)cpu);
	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0)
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
