#include "target-agent/meter.h"

#include <sys/resource.h>

#include "sonde/clock.h"
#include "target-agent/hindrance.h"
#include "target-agent/procfs.h"

// Each of user and system time is cut to a tick.
#define SLACK_TICKS 2
// A CPU's times are themselves sampled, by the scheduler's tick.
#define SYSTEM_SLACK_DIVISOR 20

// Whether all that the agent reaps belongs to the subject.
static bool is_of_descendants(const struct meter *meter)
{
	return meter->subject->kind == SUBJECT(LAUNCHED) && meter->subject->with_children;
}

void meter_init(struct meter *meter, const struct subject *subject, struct family *family,
		struct program *program, bool may_open_clock)
{
	*meter = (struct meter){ subject, family, program, .clock_fd = -1 };
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.disabled = 1,
		.inherit = 1,
		.enable_on_exec = 1,
		// Any user may open that, and the clock runs in the kernel all the same.
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};
	if (may_open_clock && is_of_descendants(meter))
		meter->clock_fd = perf_open(&attr, (pid_t)subject->pid, -1);
}

void meter_deinit(struct meter *meter)
{
	fd_release(&meter->clock_fd);
}

// A child's time moves to its parent's account when it is reaped, so the sum does not jump.
static struct usage family_usage(struct meter *meter, size_t *accounts)
{
	struct u32_vec pids = { 0 };
	struct usage usage = { 0 };
	struct process_stat stat;
	bool with_children = meter->subject->with_children;
	family_list(meter->family, &pids);
	VEC_EACH(pid, &pids) {
		if (!procfs_stat(*pid, &stat))
			continue;
		uint64_t user = stat.user_ticks + (with_children ? stat.child_user_ticks : 0);
		uint64_t system = stat.system_ticks + (with_children ? stat.child_system_ticks : 0);
		usage.cpu_ns += procfs_ticks_ns(user + system);
		usage.system_ns += procfs_ticks_ns(system);
		++*accounts;
	}
	VEC_FREE(&pids);
	struct rusage reaped;
	if (is_of_descendants(meter) && getrusage(RUSAGE_CHILDREN, &reaped) == 0) {
		usage.cpu_ns += timeval_ns(reaped.ru_utime) + timeval_ns(reaped.ru_stime);
		usage.system_ns += timeval_ns(reaped.ru_stime);
	}
	usage.tree_ns = usage.cpu_ns;
	return usage;
}

// Interrupts are left out, since those that wake an idle CPU are not sampled.
static struct usage cpus_usage(const struct cpu_mask *cpus, size_t *accounts)
{
	struct machine_times times = machine_times_read(cpus);
	*accounts += times.cpus;
	return (struct usage){ times.user_ns + times.system_ns, times.system_ns };
}

// Gives how far off the reading may be.
static uint64_t reading_take(struct meter *meter, bool thorough)
{
	struct usage now = meter->latest;
	size_t accounts = 0;
	if (meter->subject->kind == SUBJECT(SYSTEM))
		now = cpus_usage(&meter->subject->cpus, &accounts);
	else if (meter->clock_fd < 0 || thorough)
		now = family_usage(meter, &accounts);
	if (meter->clock_fd >= 0 && read(meter->clock_fd, &now.cpu_ns, sizeof(now.cpu_ns)) > 0)
		accounts = 0;
	// A sum falls when a process leaves the family, or a CPU goes offline.
	if (!is_of_descendants(meter)) {
		now.cpu_ns = MAX(meter->latest.cpu_ns, now.cpu_ns);
		now.system_ns = MAX(meter->latest.system_ns, now.system_ns);
	}
	meter->latest = now;
	return procfs_ticks_ns(accounts * SLACK_TICKS);
}

static struct usage total(const struct meter *meter)
{
	return (struct usage){
		meter->closed.cpu_ns + less(meter->latest.cpu_ns, meter->base.cpu_ns),
		meter->closed.system_ns + less(meter->latest.system_ns, meter->base.system_ns),
		meter->closed.tree_ns + less(meter->latest.tree_ns, meter->base.tree_ns),
	};
}

void meter_set_running(struct meter *meter, bool running)
{
	if (running == meter->running)
		return;
	if (running)
		meter->latest = (struct usage){ 0 };
	if (!running && is_of_descendants(meter)) // the account of what was reaped is exact
		program_reap(meter->program);
	meter->slack_ns += reading_take(meter, true);
	if (!running && meter->subject->kind == SUBJECT(SYSTEM))
		meter->slack_ns +=
			(meter->latest.cpu_ns - meter->base.cpu_ns) / SYSTEM_SLACK_DIVISOR;
	if (!running)
		meter->closed = total(meter);
	meter->base = meter->latest;
	meter->running = running;
}

struct usage meter_read(struct meter *meter, bool thorough)
{
	if (meter->running)
		reading_take(meter, thorough);
	return total(meter);
}
