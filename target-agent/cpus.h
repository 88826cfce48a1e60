// Sets of this machine's CPUs.
#pragma once

#include <sys/types.h>

#include "proto/facts.h"

struct cpu_mask {
	unsigned long words[CPUS_MAX / (8 * sizeof(long))];
};

#define CPUS_EACH(cpu, mask) \
	for (uint32_t cpu = 0; (cpu) < CPUS_MAX; (cpu)++) \
		if (cpus_has(mask, cpu))

static inline bool cpus_has(const struct cpu_mask *mask, uint32_t cpu)
{
	return mask->words[cpu / (8 * sizeof(long))] >> cpu % (8 * sizeof(long)) & 1;
}

static inline void cpus_add(struct cpu_mask *mask, uint32_t cpu)
{
	mask->words[cpu / (8 * sizeof(long))] |= 1UL << cpu % (8 * sizeof(long));
}

size_t cpus_count(const struct cpu_mask *mask);

// From a list such as "0-3,8"; empty if that is malformed.
struct cpu_mask cpus_parse(const char *list);

struct cpu_mask cpus_online(void);

// Those too that are offline now, and may come back.
struct cpu_mask cpus_present(void);

// Adds the CPUs that a thread may run on; 0 is the caller.
void cpus_add_allowed(struct cpu_mask *mask, pid_t tid);

// Keeps the calling thread, and those that it starts, off isolated and tickless CPUs.
void cpus_avoid_isolated(void);
