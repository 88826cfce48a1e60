#include "target-agent/perf.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "sonde/base.h"
#include "sonde/clock.h"

int perf_open_member(struct perf_event_attr *attr, pid_t pid, int cpu, int leader)
{
	// Kernels before 3.14 refuse PERF_FLAG_FD_CLOEXEC.
	int fd = (int)syscall(SYS_perf_event_open, attr, pid, cpu, leader, 0UL);
	if (fd >= 0)
		fcntl(fd, F_SETFD, FD_CLOEXEC);
	return fd;
}

int perf_open(struct perf_event_attr *attr, pid_t pid, int cpu)
{
	return perf_open_member(attr, pid, cpu, -1);
}

static struct perf_event_attr attr_common(const Pb__Plan *plan)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.disabled = 1,
		.exclude_kernel = !plan->sample_kernel,
		.exclude_hv = 1,
		.watermark = 1,
		.use_clockid = plan->monotonic_clock != 0,
		.clockid = plan->monotonic_clock ? CLOCK_MONOTONIC : 0,
	};
}

struct perf_event_attr perf_sampler_attr(const Pb__Plan *plan)
{
	struct perf_event_attr attr = attr_common(plan);
	attr.type = plan->event_type;
	attr.config = plan->event_config;
	attr.sample_period = plan->period_ns;
	attr.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_ID | PERF_SAMPLE_PERIOD;
	if (plan->sampler == PB__SAMPLER__SAMPLER_HW) {
		attr.freq = 1;
		attr.sample_freq = MAX(NS_PER_S / plan->period_ns, 1);
	}
	attr.wakeup_watermark = plan->ring_bytes / 5;
	attr.read_format = plan->lost_counter ? PERF_FORMAT_LOST : 0;
	if (plan->call_chain) {
		attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
		attr.exclude_callchain_kernel = !plan->sample_kernel && !plan->chain_only;
	}
	if (plan->register_mask && !plan->chain_only) {
		attr.sample_type |= PERF_SAMPLE_REGS_USER;
		attr.sample_regs_user = plan->register_mask;
	}
	if (plan->stack_bytes) {
		attr.sample_type |= PERF_SAMPLE_STACK_USER;
		attr.sample_stack_user = plan->stack_bytes;
	}
	return attr;
}

struct perf_event_attr perf_sideband_attr(const Pb__Plan *plan)
{
	struct perf_event_attr attr = attr_common(plan);
	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_CPU_CLOCK;
	attr.mmap = attr.comm = attr.task = attr.sample_id_all = 1;
	attr.mmap2 = plan->mmap2 != 0;
	// Wake at once: a mapped file can be opened only while it, or its process, exists.
	attr.wakeup_watermark = 1;
	return attr;
}
