// Keeps samples out of step with periodic work. A timer with a fixed period meets a loop of that
// period at the same point every time, and the period of an inherited event cannot be changed. But
// enabling and disabling reach every task that has inherited an event, and a disabled timer keeps
// what is left of its period. So two timers with random periods take turns of random length: each
// turn begins at a new phase, and no time is lost or counted twice.
#pragma once

#include "target-agent/events.h"

// All zeros is one that was never started.
struct dither {
	struct events *events;
	pthread_t thread;
	int stop_fd; // borrowed
};

// One longer and one shorter than the interval, with rates whose mean is the interval's.
void dither_choose_periods(uint64_t interval_ns, unsigned seed, uint64_t periods_ns[TIMERS_MAX]);

// Starts a thread that ends the turns, until `stop_fd` is readable. Gives 0, or the reason.
int dither_start(struct dither *dither, struct events *events, int stop_fd);
void dither_join(struct dither *dither);
