// A time namespace moves a process's monotonic clock away from the kernel's.
#pragma once

#include "sonde/clock.h"
#include "sonde/io.h"

// This process's clock less the kernel's.
static inline int64_t time_namespace_shift_ns(void)
{
	SCOPED_BUF struct buf text = { 0 };
	io_read_file("/proc/self/timens_offsets", &text, KIB);
	char *at = strstr(buf_text(&text), "monotonic");
	if (!at)
		return 0;
	int64_t seconds = strtoll(at + strlen("monotonic"), &at, 10);
	return seconds * (int64_t)NS_PER_S + strtoll(at, NULL, 10);
}
