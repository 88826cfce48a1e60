// The CPU time of the calling thread.
#pragma once

#include "sonde/clock.h"

// UINT64_MAX if the kernel has no such clock.
static inline uint64_t thread_cpu_ns(void)
{
	struct timespec used;
	return clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used) == 0 ? timespec_ns(used) : UINT64_MAX;
}
