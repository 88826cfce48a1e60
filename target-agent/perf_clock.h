// In a time namespace the monotonic clock is shifted, and the times in perf's records are not.
// The agent orders records by perf's clock, and states every time by its own.
#pragma once

#include "sonde/clock.h"

// The agent's clock less perf's, modulo 2^64.
uint64_t perf_clock_shift_ns(void);

static inline uint64_t perf_clock_now_ns(void)
{
	return clock_now_ns() - perf_clock_shift_ns();
}
