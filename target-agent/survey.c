#include "target-agent/survey.h"

#include <inttypes.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "proto/facts.h"
#include "proto/message.h"
#include "sonde/clock.h"
#include "sonde/io.h"
#include "target-agent/perf.h"

// Enough of /proc/cpuinfo for its first processor; the whole is slow to read on a large machine.
#define FACT_MAX_BYTES (2 * KIB)

static const char *const fact_files[] = {
	"/proc/cpuinfo",
	"/proc/sys/kernel/kptr_restrict",
	"/proc/sys/kernel/perf_event_max_sample_rate",
	"/proc/sys/kernel/perf_event_mlock_kb",
	"/proc/sys/kernel/perf_event_paranoid",
	"/proc/sys/kernel/random/boot_id",
	"/sys/devices/system/cpu/online",
	"/sys/devices/system/cpu/present",
};

// Each is the plainest timer event with one feature more. Register 0 exists everywhere.
static const struct probe {
	const char *key;
	Pb__Plan plan;
	bool sideband;
} probes[] = {
	{ .key = "probe.timer" },
	{ .key = "probe.kernel", .plan.sample_kernel = true },
	{ .key = "probe.call_chain", .plan.call_chain = true },
	{ .key = "probe.stack_copy", .plan = { .register_mask = 1, .stack_bytes = 8 } },
	{ .key = "probe.monotonic_clock", .plan.monotonic_clock = true },
	{ .key = "probe.lost_counter", .plan.lost_counter = true },
	{ .key = "probe.cpu_wide", .plan.cpu_wide = true },
	{ .key = "probe.mmap2", .plan.mmap2 = true, .sideband = true },
};

static void add(struct survey *survey, const char *key, const char *value)
{
	Pb__Fact *fact = MEM_NEW(Pb__Fact);
	pb__fact__init(fact);
	fact->key = pb_text(key);
	fact->value = pb_text(str_dup(value));
	VEC_PUSH(survey, fact);
}

static void add_number(struct survey *survey, const char *key, uint64_t value)
{
	SCOPED_FREE char *text = str_format("%" PRIu64, MIN(value, (uint64_t)INT64_MAX));
	add(survey, key, text);
}

static const char *probe_run(const struct probe *probe)
{
	Pb__Plan plan = probe->plan;
	plan.event_type = PERF_TYPE_SOFTWARE;
	plan.event_config = PERF_COUNT_SW_CPU_CLOCK;
	plan.period_ns = NS_PER_MS;
	struct perf_event_attr attr =
		probe->sideband ? perf_sideband_attr(&plan) : perf_sampler_attr(&plan);
	SCOPED_FD int fd = plan.cpu_wide ? perf_open(&attr, -1, MAX(sched_getcpu(), 0))
					 : perf_open(&attr, 0, -1);
	if (fd >= 0)
		return PROBE_WORKS;
	if (errno == EACCES || errno == EPERM)
		return PROBE_DENIED;
	if (errno == EINVAL || errno == E2BIG || errno == ENOSYS || errno == EOPNOTSUPP)
		return PROBE_UNSUPPORTED;
	return strerror(errno);
}

void survey_init(struct survey *survey)
{
	struct utsname names = { 0 };
	struct rlimit locked = { 0 };
	*survey = (struct survey){ 0 };
	uname(&names);
	getrlimit(RLIMIT_MEMLOCK, &locked);
	add(survey, "uname.nodename", names.nodename);
	add(survey, "uname.release", names.release);
	add(survey, "uname.machine", names.machine);
	add(survey, "agent.arch", AGENT_ARCH);
	add_number(survey, "agent.uid", geteuid());
	add_number(survey, "agent.page_bytes", (uint64_t)getpagesize());
	add_number(survey, "agent.cpus", (uint64_t)sysconf(_SC_NPROCESSORS_CONF));
	add_number(survey, "limit.memlock", locked.rlim_cur);
	ARRAY_EACH(path, fact_files) {
		SCOPED_BUF struct buf text = { 0 };
		if (io_read_file(*path, &text, FACT_MAX_BYTES))
			add(survey, *path, buf_text(&text));
	}
	ARRAY_EACH(probe, probes)
		add(survey, probe->key, probe_run(probe));
}

void survey_deinit(struct survey *survey)
{
	VEC_EACH(fact, survey) {
		free((*fact)->value.data);
		free(*fact);
	}
	VEC_FREE(survey);
}
