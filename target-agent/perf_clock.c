#include "target-agent/perf_clock.h"

#include <pthread.h>

#include "sonde/io.h"

// A namespace's offsets are fixed once a process is in it.
static uint64_t shift_ns;

static void shift_read(void)
{
	SCOPED_BUF struct buf text = { 0 };
	io_read_file("/proc/self/timens_offsets", &text, KIB);
	char *at = strstr(buf_text(&text), "monotonic");
	if (!at)
		return;
	uint64_t seconds = (uint64_t)strtoll(at + strlen("monotonic"), &at, 10);
	shift_ns = seconds * NS_PER_S + strtoull(at, NULL, 10);
}

uint64_t perf_clock_shift_ns(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, shift_read);
	return shift_ns;
}
