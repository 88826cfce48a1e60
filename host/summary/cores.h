// How much of the time physical cores were busy. With two threads to a core, it is busy in an
// interval in which either was sampled.
#pragma once

#include "host/summary/measured.h"

// Adds "Physical Core Utilization" to the summary of one stream.
void cores_add(struct measured *run);

// One stream's use of its host's cores.
struct core_share {
	uint64_t host;
	size_t first_sample, end_sample;
	uint64_t interval_us;
	double cpu_seconds, cores;
	char *siblings; // the CPUs of each core; empty with one to a core
};

// Of streams on one host.
double cores_busy_seconds(const struct builder *builder, const struct core_share *streams,
			  size_t count);
