// The facts that are for people, and that no plan needs.
#include <glob.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#endif

#include "proto/facts.h"
#include "sonde/io.h"
#include "target-agent/survey.h"

static const char *const patterns[] = {
	"/etc/os-release",
	"/proc/meminfo",
	"/proc/self/status",
	"/proc/sysinfo",
	"/proc/device-tree/model",
	"/proc/device-tree/hypervisor/compatible",
	"/sys/hypervisor/type",
	"/sys/class/dmi/id/sys_vendor",
	"/sys/class/dmi/id/product_name",
	"/sys/devices/system/node/online",
	"/sys/class/powercap/*/name",
	(FACTS_SYSCTL "yama/ptrace_scope"),
	(FACTS_SYSCTL "perf_event_max_stack"),
	(FACTS_CPUS "isolated"),
	(FACTS_CPUS "nohz_full"),
	(FACTS_CPUS "cpu0/cpufreq/scaling_governor"),
	(FACTS_CPUS "cpu0/cpufreq/cpuinfo_max_freq"),
	(FACTS_CPUS "cpu0/cache/index*/level"),
	(FACTS_CPUS "cpu0/cache/index*/type"),
	(FACTS_CPUS "cpu0/cache/index*/size"),
};

static void add_hypervisor(struct survey *survey)
{
#if defined(__x86_64__) || defined(__i386__)
	unsigned highest;
	unsigned words[4] = { 0 };
	if (!__get_cpuid(1, &highest, &words[0], &words[1], &words[2]) || !(words[1] >> 31))
		return;
	__cpuid(0x40000000, highest, words[0], words[1], words[2]);
	survey_add(survey, "cpuid.hypervisor", (const char *)words);
#else
	(void)survey;
#endif
}

// Only whether they can be read: their values are a side channel.
static void add_energy_counters(struct survey *survey, const char *pattern)
{
	SCOPED(globfree) glob_t paths = { 0 };
	glob(pattern, 0, NULL, &paths);
	for (size_t i = 0; i < paths.gl_pathc; i++)
		survey_add(survey, paths.gl_pathv[i],
			   access(paths.gl_pathv[i], R_OK) == 0 ? PROBE_WORKS : PROBE_DENIED);
}

// A line "FREE_BYTES STATE PATH" for each folder that the agent or its spool may go to.
static void add_folders(struct survey *survey)
{
	const char *folders[] = { getenv("XDG_CACHE_HOME"),
				  getenv("HOME"),
				  getenv("TMPDIR"),
				  "/tmp",
				  "/var/tmp",
				  "/dev/shm" };
	SCOPED_BUF struct buf list = { 0 };
	ARRAY_EACH(folder, folders) {
		struct statvfs status = { 0 };
		if (!*folder || !**folder || strchr(*folder, '\n'))
			continue;
		const char *state = statvfs(*folder, &status) != 0	  ? "missing"
				    : access(*folder, W_OK | X_OK) != 0	  ? "read-only"
				    : !status.f_bavail && status.f_blocks ? "full"
				    : status.f_flag & ST_NOEXEC		  ? "noexec"
									  : "usable";
		buf_format(&list, "%" PRIu64 " %s %s\n",
			   (uint64_t)status.f_bavail * status.f_frsize, state, *folder);
	}
	survey_add(survey, "folders", buf_text(&list));
}

void survey_system(struct survey *survey)
{
	struct rlimit files = { 0 };
	getrlimit(RLIMIT_NOFILE, &files);
	survey_add_number(survey, "limit.nofile", files.rlim_max);
	ARRAY_EACH(pattern, patterns)
		survey_add_files(survey, *pattern);
	if (access("/.dockerenv", F_OK) == 0 || access("/run/.containerenv", F_OK) == 0 ||
	    getenv("KUBERNETES_SERVICE_HOST"))
		survey_add(survey, "container", "yes");
	add_hypervisor(survey);
	add_energy_counters(survey, "/sys/class/powercap/*/energy_uj");
	add_energy_counters(survey, "/sys/class/hwmon/*/energy*_input");
	add_folders(survey);
}
