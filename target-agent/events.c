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

// Whether a timer is to run now.
static bool has_turn(const struct events *events, uint32_t cpu, unsigned flags)
{
	return events->sampling &&
	       cpus_has(&events->on_second_timer, cpu) == ((flags & SOURCE_SECOND_TIMER) != 0);
}

static int source_add(struct events *events, pid_t tid, uint32_t cpu, unsigned flags)
{
	bool is_sideband = flags & SOURCE_SIDEBAND;
	bool is_cycles = !is_sideband && events->plan->sampler == SAMPLER(HW);
	const struct ring *ring =
		ring_of_cpu(is_sideband ? &events->sidebands : &events->samplers, cpu);
	if (!ring)
		return 0;
	Pb__Plan plan = *events->plan;
	plan.period_ns = events->periods_ns[(flags & SOURCE_SECOND_TIMER) != 0];
	struct perf_event_attr attr =
		is_sideband ? perf_sideband_attr(&plan) : perf_sampler_attr(&plan);
	bool on = is_sideband || has_turn(events, cpu, flags);
	attr.read_format |=
		PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_ID;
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

int events_add(struct events *events, pid_t tid, uint32_t cpu, unsigned flags)
{
	size_t count = flags & SOURCE_SIDEBAND ? 1 : events->timers;
	int reason = 0;
	pthread_mutex_lock(&events->lock);
	for (size_t i = 0; i < count && !reason; i++)
		reason = source_add(events, tid, cpu, flags | (i ? SOURCE_SECOND_TIMER : 0));
	pthread_mutex_unlock(&events->lock);
	return reason;
}

// What reading an event gives.
struct reading {
	uint64_t count, enabled_ns, running_ns, id;
	uint64_t lost; // 0 without a lost counter
};

static struct reading source_read(const struct source *source)
{
	struct reading reading = { 0 };
	(void)!read(source->fd, &reading, sizeof(reading));
	return reading;
}

// The order is kept, so that a task's two timers are changed one directly after the other.
void events_remove(struct events *events, pid_t tid, uint32_t cpu)
{
	size_t kept = 0;
	pthread_mutex_lock(&events->lock);
	VEC_EACH(source, &events->sources) {
		if (source->tid != tid || (tid == EVERY_TASK && source->cpu != cpu)) {
			events->sources.at[kept++] = *source;
			continue;
		}
		events->lost_by_closed += source_read(source).lost;
		fd_release(&source->fd);
	}
	events->sources.len = kept;
	pthread_mutex_unlock(&events->lock);
}

bool events_cpu_is_watched(struct events *events, uint32_t cpu)
{
	VEC_EACH(source, &events->sources) {
		if (source->tid != EVERY_TASK || source->cpu != cpu ||
		    !(source->flags & SOURCE_SIDEBAND))
			continue;
		uint64_t before = source->count;
		source->count = source_read(source).count;
		return source->count != before;
	}
	return false;
}

// Changes to the second timer leave a gap of microseconds, and those back an overlap as long.
static void timers_set(struct events *events, const struct cpu_mask *cpus)
{
	VEC_EACH(source, &events->sources)
		if (!(source->flags & SOURCE_SIDEBAND) && (!cpus || cpus_has(cpus, source->cpu)))
			ioctl(source->fd,
			      has_turn(events, source->cpu, source->flags) ? PERF_EVENT_IOC_ENABLE
									   : PERF_EVENT_IOC_DISABLE,
			      0);
}

void events_set_sampling(struct events *events, bool on)
{
	pthread_mutex_lock(&events->lock);
	events->sampling = on;
	timers_set(events, NULL);
	pthread_mutex_unlock(&events->lock);
}

void events_change_timers(struct events *events, unsigned timer, const struct cpu_mask *changed,
			  const struct cpu_mask *repeated)
{
	struct cpu_mask both;
	pthread_mutex_lock(&events->lock);
	for (size_t i = 0; i < ARRAY_LEN(both.words); i++) {
		events->on_second_timer.words[i] &= ~changed->words[i];
		events->on_second_timer.words[i] |= timer ? changed->words[i] : 0;
		both.words[i] = changed->words[i] | (repeated ? repeated->words[i] : ~0UL);
	}
	timers_set(events, &both);
	pthread_mutex_unlock(&events->lock);
}

// The kernel numbers events in the order in which they are opened.
void events_note_ids(struct events *events)
{
	VEC_EACH(source, &events->sources)
		if (source->flags & SOURCE_SECOND_TIMER)
			VEC_PUSH(&events->second_timer_ids, { source_read(source).id });
}

unsigned events_timer_of(const struct events *events, uint64_t event_id)
{
	size_t place = VEC_COUNT_UP_TO(&events->second_timer_ids, id, event_id);
	return place && events->second_timer_ids.at[place - 1].id == event_id;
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
			sum += source_read(source).lost;
	return sum;
}

uint64_t events_running_ns(const struct events *events)
{
	uint64_t sum = 0;
	VEC_EACH(source, &events->sources)
		if (!(source->flags & SOURCE_SIDEBAND))
			sum += source_read(source).running_ns;
	return sum;
}
