#include "target-agent/survey.h"

#include <glob.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "proto/facts.h"
#include "proto/message.h"
#include "sonde/clock.h"
#include "sonde/io.h"
#include "target-agent/perf.h"

// Enough of /proc/cpuinfo for its first processor; the whole is slow to read on a large machine.
#define FACT_MAX_BYTES (2 * KIB)
// Some PMUs name thousands of events, and the greeting must fit a frame.
#define PATTERN_MAX_FILES 1024
#define FACTS_MAX 8192

static const char *const fact_files[] = {
	"/proc/sys/kernel/kptr_restrict",	"/proc/sys/kernel/perf_event_max_sample_rate",
	"/proc/sys/kernel/perf_event_mlock_kb", "/proc/sys/kernel/perf_event_paranoid",
	"/proc/sys/kernel/random/boot_id",	"/sys/devices/system/cpu/online",
	"/sys/devices/system/cpu/present",
};

// Each is the plainest timer event with one feature more. Register 0 exists everywhere.
static const struct probe {
	const char *key;
	Pb__Plan plan;
	bool sideband, switches, modified;
} probes[] = {
	{ .key = "probe.timer" },
	{ .key = "probe.kernel", .plan.sample_kernel = true },
	{ .key = "probe.call_chain", .plan.call_chain = true },
	{ .key = "probe.plain_chain", .plan = { .call_chain = true, .chain_only = true } },
	{ .key = "probe.stack_copy", .plan = { .register_mask = 1, .stack_bytes = 8 } },
	{ .key = "probe.monotonic_clock", .plan.monotonic_clock = true },
	{ .key = "probe.lost_counter", .plan.lost_counter = true },
	{ .key = "probe.cpu_wide", .plan.cpu_wide = true },
	{ .key = "probe.mmap2", .plan.mmap2 = true, .sideband = true },
	{ .key = "probe.switch_records", .switches = true },
	{ .key = "probe.preemption_flag", .switches = true, .modified = true },
};

void survey_add(struct survey *survey, const char *key, const char *value)
{
	Pb__Fact *fact = MEM_NEW(Pb__Fact);
	pb__fact__init(fact);
	fact->key = pb_text(str_dup(key));
	fact->value = pb_text(str_dup(value));
	VEC_PUSH(survey, fact);
}

void survey_add_number(struct survey *survey, const char *key, uint64_t value)
{
	SCOPED_FREE char *text = str_format("%" PRIu64, MIN(value, (uint64_t)INT64_MAX));
	survey_add(survey, key, text);
}

bool survey_add_file(struct survey *survey, const char *path)
{
	SCOPED_BUF struct buf text = { 0 };
	if (survey->len >= FACTS_MAX || !io_read_file(path, &text, FACT_MAX_BYTES))
		return false;
	survey_add(survey, path, buf_text(&text));
	return true;
}

void survey_add_files(struct survey *survey, const char *pattern)
{
	SCOPED(globfree) glob_t paths = { 0 };
	glob(pattern, 0, NULL, &paths);
	for (size_t i = 0; i < MIN(paths.gl_pathc, PATTERN_MAX_FILES); i++)
		survey_add_file(survey, paths.gl_pathv[i]);
}

// On x86 the first processor says it all, and its long lists matter only to the topics.
static void add_cpuinfo(struct survey *survey, unsigned topics)
{
	SCOPED_BUF struct buf text = { 0 };
	SCOPED_BUF struct buf kept = { 0 };
	io_read_file("/proc/cpuinfo", &text, FACT_MAX_BYTES);
	bool is_x86 = strstr(buf_text(&text), "\ncpu family");
	for (char *rest = buf_text(&text); rest && *rest;) {
		const char *line = strsep(&rest, "\n");
		if (is_x86 && !*line)
			break;
		if (topics || !(str_starts(line, "flags") || str_starts(line, "bugs") ||
				str_starts(line, "vmx flags")))
			buf_format(&kept, "%s\n", line);
	}
	survey_add(survey, "/proc/cpuinfo", buf_text(&kept));
}

const char *survey_verdict(int fd)
{
	if (fd >= 0)
		return PROBE_WORKS;
	if (errno == EACCES || errno == EPERM)
		return PROBE_DENIED;
	if (errno == EINVAL || errno == E2BIG || errno == ENOSYS || errno == EOPNOTSUPP)
		return PROBE_UNSUPPORTED;
	return strerror(errno);
}

static const char *probe_run(const struct probe *probe)
{
	Pb__Plan plan = probe->plan;
	plan.event_type = PERF_TYPE_SOFTWARE;
	plan.event_config = PERF_COUNT_SW_CPU_CLOCK;
	plan.period_ns = NS_PER_MS;
	struct perf_event_attr attr =
		probe->sideband ? perf_sideband_attr(&plan) : perf_sampler_attr(&plan);
	attr.context_switch = probe->switches;
	SCOPED_FD int fd = plan.cpu_wide ? perf_open(&attr, -1, MAX(sched_getcpu(), 0))
					 : perf_open(&attr, 0, -1);
	// Nothing asks for the flag that marks a switch as preemption. This request came with it.
	if (fd >= 0 && probe->modified && ioctl(fd, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &attr) != 0 &&
	    errno == ENOTTY)
		return PROBE_UNSUPPORTED;
	return survey_verdict(fd);
}

void survey_gather(struct survey *survey, unsigned topics)
{
	struct utsname names = { 0 };
	struct rlimit locked = { 0 };
	*survey = (struct survey){ 0 };
	uname(&names);
	getrlimit(RLIMIT_MEMLOCK, &locked);
	survey_add(survey, "uname.nodename", names.nodename);
	survey_add(survey, "uname.release", names.release);
	survey_add(survey, "uname.machine", names.machine);
	survey_add(survey, "agent.arch", AGENT_ARCH);
	survey_add_number(survey, "agent.uid", geteuid());
	survey_add_number(survey, "agent.page_bytes", (uint64_t)getpagesize());
	survey_add_number(survey, "agent.cpus", (uint64_t)sysconf(_SC_NPROCESSORS_CONF));
	survey_add_number(survey, "limit.memlock", locked.rlim_cur);
	add_cpuinfo(survey, topics);
	ARRAY_EACH(path, fact_files)
		survey_add_file(survey, *path);
	if (!(topics & SURVEY_FILES_ONLY))
		ARRAY_EACH(probe, probes)
			survey_add(survey, probe->key, probe_run(probe));
	if (topics & SURVEY_SYSTEM)
		survey_system(survey);
	if (topics & SURVEY_GPUS)
		survey_gpus(survey, !(topics & SURVEY_PMUS));
	if (topics & SURVEY_TRACEPOINTS)
		survey_tracepoints(survey);
	if (topics & SURVEY_PMUS)
		survey_pmus(survey, !(topics & SURVEY_FILES_ONLY));
}

void survey_deinit(struct survey *survey)
{
	VEC_EACH(fact, survey) {
		free((*fact)->key.data);
		free((*fact)->value.data);
		free(*fact);
	}
	VEC_FREE(survey);
}
