// What kept the CPUs from the subject: the hypervisor, heat, or a control group's quota.
#pragma once

#include "proto/record.pb-c.h"
#include "target-agent/cpus.h"

// Sums over some CPUs, since boot; the switches are the whole machine's.
struct machine_times {
	uint64_t busy_ns, steal_ns, switches;
	uint64_t user_ns, system_ns; // the busy time but for interrupts
	size_t cpus;		     // that are online
};

struct machine_times machine_times_read(const struct cpu_mask *cpus);

// All zeros is empty.
struct hindrance {
	struct cpu_mask cpus;
	struct str_vec quota_paths;
	struct machine_times times; // at the start, as are the next two
	uint64_t thermal_throttles, quota_ns;
};

// `pid` is the subject's, or 0 for the system.
void hindrance_start(struct hindrance *hindrance, const struct cpu_mask *cpus, uint32_t pid);
void hindrance_deinit(struct hindrance *hindrance);

// Sets the counters to what has happened since the start.
void hindrance_count(const struct hindrance *hindrance, Pb__Counters *counters);
