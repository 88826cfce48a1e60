// Time. Durations and order always come from the monotonic clock, never from the date.
#pragma once

#include <stdint.h>
#include <sys/time.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

static inline uint64_t timespec_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

static inline uint64_t timeval_ns(struct timeval time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_usec * NS_PER_US;
}

// 0 if the kernel has no such clock.
static inline uint64_t clock_read_ns(clockid_t clock)
{
	struct timespec now = { 0 };
	clock_gettime(clock, &now);
	return timespec_ns(now);
}

static inline uint64_t clock_now_ns(void)
{
	return clock_read_ns(CLOCK_MONOTONIC);
}

// The CPU time of the calling thread; UINT64_MAX if the kernel has no such clock.
static inline uint64_t thread_cpu_ns(void)
{
	struct timespec used;
	return clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used) == 0 ? timespec_ns(used) : UINT64_MAX;
}

static inline double ns_to_s(uint64_t ns)
{
	return (double)ns / 1e9;
}

// A drift is what one clock gains on another in each second. An emulator's may run at any rate.
#define CLOCK_DRIFT_MIN (-1.0)
#define CLOCK_DRIFT_MAX 1000.0

// What is gained in a span, which may be negative; to be added to a time.
static inline uint64_t clock_gain(double span, double drift)
{
	double gain = span * drift;
	return (uint64_t)(int64_t)(gain > 1e18 ? 1e18 : gain < -1e18 ? -1e18 : gain);
}

static inline void clock_sleep_ms(unsigned ms)
{
	nanosleep(&(struct timespec){ ms / 1000, ms % 1000 * 1000000L }, NULL);
}
