#include "target-agent/events.h"

#include <sys/ioctl.h>

#include "proto/facts.h"
#include "sonde/io.h"
#include "target-agent/perf.h"

#define RING_MIN_RECORDS 4
#define RECORD_OVERHEAD_BYTES 1024
#define SIDEBAND_MIN_BYTES (16 * KIB)
#define STACK_MIN_BYTES (4 * KIB)

static void cpus_online(struct u32_vec *cpus)
{
	SCOPED_BUF struct buf text = { 0 };
	if (io_read_file("/sys/devices/system/cpu/online", &text, 64 * KIB) &&
	    cpu_list_parse(buf_text(&text), cpus) && cpus->len)
		return;
	cpus->len = 0;
	for (long cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++)
		VEC_PUSH(cpus, (uint32_t)cpu);
}

enum outcome {
	OPENED,
	OPEN_FAILED,
	MAP_REFUSED,
};

static enum outcome rings_open(struct ring_vec *rings, struct perf_event_attr attr, size_t bytes,
			       const struct u32_vec *cpus, pid_t pid)
{
	VEC_EACH(cpu, cpus) {
		int fd = perf_open(&attr, pid, (int)*cpu);
		if (fd < 0)
			return OPEN_FAILED;
		VEC_PUSH(rings, { .fd = fd, .cpu = *cpu });
		if (!ring_map(&VEC_LAST(rings), MAX(bytes, (size_t)getpagesize())))
			return MAP_REFUSED;
	}
	return OPENED;
}

// Halves the rings, and the stack copy once too few would fit.
static bool plan_shrink(Pb__Plan *plan)
{
	if (plan->ring_bytes / 2 <
	    MAX((size_t)getpagesize(), RING_MIN_RECORDS * 2 * STACK_MIN_BYTES))
		return false;
	plan->ring_bytes /= 2;
	plan->sideband_bytes =
		MIN(plan->sideband_bytes, MAX(plan->ring_bytes / 4, SIDEBAND_MIN_BYTES));
	plan->stack_bytes =
		MIN(plan->stack_bytes, plan->ring_bytes / RING_MIN_RECORDS - RECORD_OVERHEAD_BYTES);
	return true;
}

struct err *events_open(struct events *events, Pb__Plan *plan, pid_t pid)
{
	struct u32_vec cpus = { 0 };
	cpus_online(&cpus);
	enum outcome outcome;
	int reason;
	do {
		events_close(events);
		outcome = rings_open(&events->sidebands, perf_sideband_attr(plan),
				     plan->sideband_bytes, &cpus, pid);
		if (outcome == OPENED)
			outcome = rings_open(&events->samplers, perf_sampler_attr(plan),
					     plan->ring_bytes, &cpus, pid);
		reason = errno;
	} while (outcome == MAP_REFUSED && plan_shrink(plan));
	VEC_FREE(&cpus);
	if (outcome == OPENED)
		return NULL;
	events_close(events);
	if (outcome == MAP_REFUSED)
		return err_new(
			ERR_FAILED,
			"cannot lock memory for even the smallest sample rings: %s; end this "
			"user's "
			"other profilers, or raise 'ulimit -l' or kernel.perf_event_mlock_kb",
			strerror(reason));
	return err_os(reason, "open a sampling event");
}

void events_disable(struct events *events)
{
	VEC_EACH(ring, &events->samplers)
		ioctl(ring->fd, PERF_EVENT_IOC_DISABLE, 0);
	VEC_EACH(ring, &events->sidebands)
		ioctl(ring->fd, PERF_EVENT_IOC_DISABLE, 0);
}

void events_close(struct events *events)
{
	VEC_EACH(ring, &events->samplers)
		ring_close(ring);
	VEC_EACH(ring, &events->sidebands)
		ring_close(ring);
	VEC_FREE(&events->samplers);
	VEC_FREE(&events->sidebands);
}

// Reading an event gives its count, then its lost counter if it has one.
static uint64_t sum_of_values(const struct ring_vec *rings, size_t index)
{
	uint64_t sum = 0;
	VEC_EACH(ring, rings) {
		uint64_t values[2] = { 0 };
		if (read(ring->fd, values, sizeof(values)) > 0)
			sum += values[index];
	}
	return sum;
}

uint64_t events_task_clock_ns(const struct events *events)
{
	return sum_of_values(&events->sidebands, 0);
}

uint64_t events_lost(const struct events *events)
{
	return sum_of_values(&events->samplers, 1);
}
