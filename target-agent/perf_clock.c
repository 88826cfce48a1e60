#include "target-agent/perf_clock.h"

#include <pthread.h>

#include "proto/time_namespace.h"

// A namespace's offsets are fixed once a process is in it.
static uint64_t shift_ns;

static void shift_read(void)
{
	shift_ns = (uint64_t)time_namespace_shift_ns();
}

uint64_t perf_clock_shift_ns(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, shift_read);
	return shift_ns;
}
