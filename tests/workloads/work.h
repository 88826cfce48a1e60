// For programs whose profile is known. They measure work in CPU time, so that the shares hold on
// any machine, and under any load.
#pragma once

#include <time.h>

// A function that stays a function of its own, under its own name, at any level of optimization.
#ifdef __clang__
#define KEPT __attribute__((noinline, used))
#else
#define KEPT __attribute__((noipa, used))
#endif

#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

static inline double thread_seconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

// A macro, so that the time belongs to the function that it is written in.
#define SPIN_FOR(seconds) \
	for (double until_ = thread_seconds() + (seconds); thread_seconds() < until_;) \
		for (volatile unsigned turn_ = 0; turn_ < 500000;) \
	turn_ = turn_ + 1
