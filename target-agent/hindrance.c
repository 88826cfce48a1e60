#include "target-agent/hindrance.h"

#include <ctype.h>

#include "proto/message.h"
#include "sonde/clock.h"
#include "sonde/io.h"
#include "target-agent/procfs.h"

static uint64_t number_after(const char *text, const char *label)
{
	const char *found = strstr(text, label);
	return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

struct machine_times machine_times_read(const struct cpu_mask *cpus)
{
	enum {
		USER,
		NICE,
		SYSTEM,
		IDLE,
		IO_WAIT,
		IRQ,
		SOFT_IRQ,
		STEAL,
		FIELDS
	};
	SCOPED_BUF struct buf text = { 0 };
	io_read_file("/proc/stat", &text, 4 * MIB);
	struct machine_times times = { .switches = number_after(buf_text(&text), "\nctxt ") };
	for (char *at = buf_text(&text); (at = strstr(at, "\ncpu"));) {
		at += strlen("\ncpu");
		unsigned long cpu = isdigit((unsigned char)*at) ? strtoul(at, &at, 10) : CPUS_MAX;
		if (cpu >= CPUS_MAX || !cpus_has(cpus, (uint32_t)cpu))
			continue;
		uint64_t ns[FIELDS];
		for (int field = 0; field < FIELDS; field++)
			ns[field] = procfs_ticks_ns(strtoull(at, &at, 10));
		times.user_ns += ns[USER] + ns[NICE];
		times.system_ns += ns[SYSTEM];
		times.busy_ns += ns[USER] + ns[NICE] + ns[SYSTEM] + ns[IRQ] + ns[SOFT_IRQ];
		times.steal_ns += ns[STEAL];
		times.cpus++;
	}
	return times;
}

static uint64_t thermal_throttles(const struct cpu_mask *cpus)
{
	static const char *const levels[] = { "core", "package" };
	uint64_t sum = 0;
	CPUS_EACH(cpu, cpus) {
		ARRAY_EACH(level, levels) {
			SCOPED_BUF struct buf text = { 0 };
			SCOPED_FREE char *path = str_format(
				FACTS_CPUS "cpu%u/thermal_throttle/%s_throttle_count", cpu, *level);
			if (io_read_file(path, &text, 32))
				sum += strtoull(buf_text(&text), NULL, 10);
		}
	}
	return sum;
}

// A quota on any group above the process's own holds it back too. A container sees only the top.
static void quotas_find(struct str_vec *paths, uint32_t pid)
{
	SCOPED_BUF struct buf text = { 0 };
	procfs_read(pid, "cgroup", &text);
	for (char *rest = buf_text(&text); rest;) {
		char *group = strsep(&rest, "\n");
		strsep(&group, ":");
		const char *controllers = strsep(&group, ":");
		if (!group || (*controllers && !str_eq(controllers, "cpu") &&
			       !strstr(controllers, "cpu,") && !str_ends(controllers, ",cpu")))
			continue;
		for (char *end = group + (str_eq(group, "/") ? 0 : strlen(group)); end;
		     end = strrchr(group, '/')) {
			*end = 0;
			VEC_PUSH(paths, str_format("/sys/fs/cgroup%s%s/cpu.stat",
						   *controllers ? "/cpu" : "", group));
		}
	}
}

static uint64_t quota_ns(const struct str_vec *paths)
{
	uint64_t sum = 0;
	for (size_t i = 0; i < paths->len; i++) {
		SCOPED_BUF struct buf text = { 0 };
		io_read_file(paths->at[i], &text, 4 * KIB);
		sum += number_after(buf_text(&text), "\nthrottled_usec ") * NS_PER_US +
		       number_after(buf_text(&text), "\nthrottled_time ");
	}
	return sum;
}

void hindrance_start(struct hindrance *hindrance, const struct cpu_mask *cpus, uint32_t pid)
{
	hindrance->cpus = *cpus;
	if (pid)
		quotas_find(&hindrance->quota_paths, pid);
	hindrance->times = machine_times_read(cpus);
	hindrance->thermal_throttles = thermal_throttles(cpus);
	hindrance->quota_ns = quota_ns(&hindrance->quota_paths);
}

void hindrance_deinit(struct hindrance *hindrance)
{
	str_vec_deinit(&hindrance->quota_paths);
}

// A sum falls when a CPU goes offline, or a group is removed.
static uint64_t growth(uint64_t before, uint64_t now)
{
	return now - MIN(now, before);
}

void hindrance_count(const struct hindrance *hindrance, Pb__Counters *counters)
{
	struct machine_times now = machine_times_read(&hindrance->cpus);
	PB_SET(counters, busy_ns, growth(hindrance->times.busy_ns, now.busy_ns));
	PB_SET(counters, steal_ns, growth(hindrance->times.steal_ns, now.steal_ns));
	PB_SET(counters, thermal_throttles,
	       growth(hindrance->thermal_throttles, thermal_throttles(&hindrance->cpus)));
	PB_SET(counters, cgroup_throttled_ns,
	       growth(hindrance->quota_ns, quota_ns(&hindrance->quota_paths)));
}
