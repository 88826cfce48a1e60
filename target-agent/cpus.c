#include "target-agent/cpus.h"

#include <sched.h>

#include "sonde/io.h"

size_t cpus_count(const struct cpu_mask *mask)
{
	size_t count = 0;
	for (size_t i = 0; i < ARRAY_LEN(mask->words); i++)
		count += (size_t)__builtin_popcountl(mask->words[i]);
	return count;
}

struct cpu_mask cpus_parse(const char *list)
{
	struct cpu_mask mask = { 0 };
	struct u32_vec cpus = { 0 };
	if (cpu_list_parse(list, &cpus))
		VEC_EACH(cpu, &cpus)
			cpus_add(&mask, *cpu);
	VEC_FREE(&cpus);
	return mask;
}

static struct cpu_mask cpus_listed(const char *name)
{
	SCOPED_FREE char *path = str_format("/sys/devices/system/cpu/%s", name);
	SCOPED_BUF struct buf text = { 0 };
	io_read_file(path, &text, 64 * KIB);
	return cpus_parse(buf_text(&text));
}

// Where /sys is not mounted, /proc/stat still has a line for each CPU that is online.
struct cpu_mask cpus_online(void)
{
	struct cpu_mask mask = cpus_listed("online");
	if (cpus_count(&mask))
		return mask;
	SCOPED_BUF struct buf text = { 0 };
	io_read_file("/proc/stat", &text, 4 * MIB);
	for (const char *at = buf_text(&text); (at = strstr(at, "\ncpu")); at++)
		cpus_add(&mask, (uint32_t)strtoul(at + strlen("\ncpu"), NULL, 10) % CPUS_MAX);
	cpus_add_allowed(&mask, 0);
	return mask;
}

struct cpu_mask cpus_present(void)
{
	struct cpu_mask mask = cpus_listed("present");
	return cpus_count(&mask) ? mask : cpus_online();
}

void cpus_add_allowed(struct cpu_mask *mask, pid_t tid)
{
	struct cpu_mask allowed = { 0 };
	sched_getaffinity(tid, sizeof(allowed), (cpu_set_t *)&allowed);
	for (size_t i = 0; i < ARRAY_LEN(mask->words); i++)
		mask->words[i] |= allowed.words[i];
}

void cpus_avoid_isolated(void)
{
	struct cpu_mask isolated = cpus_listed("isolated");
	struct cpu_mask tickless = cpus_listed("nohz_full");
	struct cpu_mask allowed = { 0 };
	struct cpu_mask shared = { 0 };
	bool any = false;
	cpus_add_allowed(&allowed, 0);
	for (size_t i = 0; i < ARRAY_LEN(allowed.words); i++) {
		shared.words[i] = ~(isolated.words[i] | tickless.words[i]);
		any |= (allowed.words[i] & ~shared.words[i]) != 0;
		allowed.words[i] &= shared.words[i];
	}
	// If the cpuset has no other CPU, the kernel refuses, and the agent stays where it is.
	if (any)
		sched_setaffinity(0, sizeof(allowed),
				  (cpu_set_t *)(cpus_count(&allowed) ? &allowed : &shared));
}
