// Keeps samples out of step with periodic work. A timer with a fixed period meets a loop of that
// period at the same point every time, and the period of an inherited event cannot be changed. But
// enabling and disabling reach every task that has inherited an event, and a disabled timer keeps
// what is left of its period. So two timers with random periods take turns of random length: each
// turn begins at a new phase, and no time is lost or counted twice.
//
// That is not enough for a loop that works until a deadline and then sleeps. A sample at the end of
// a burst makes the burst longer, so a timer whose period is a little above a whole number of
// bursts is drawn to that point within a turn. Its samples then come at even gaps, while those of
// the other timer slip past a sleep now and then. So a timer with clearly fewer slips gets short
// turns.
#pragma once

#include "target-agent/events.h"

// The latest samples of one thread. All zeros at first.
struct rhythm {
	uint64_t time_ns, gaps_ns[2];
	uint64_t period_ns, count; // of their timer, and how many in a row it took
};

// What a timer has seen lately. Changed and read atomically.
struct slips {
	uint64_t count, watched_ns;
};

// All zeros is one that was never started.
struct dither {
	struct events *events;
	pthread_t thread;
	int stop_fd; // borrowed
	struct slips slips[TIMERS_MAX];
};

// One longer and one shorter than the interval, with rates whose mean is the interval's.
void dither_choose_periods(uint64_t interval_ns, unsigned seed, uint64_t periods_ns[TIMERS_MAX]);

// Notes a thread's next sample in what its timer has seen.
void dither_note_sample(struct slips *slips, struct rhythm *rhythm, uint64_t time_ns,
			uint64_t period_ns);

// Whether the first of these timers is in step with a loop, to judge by the other.
bool dither_is_in_step(const struct slips *own, const struct slips *other);

// Starts a thread that ends the turns, until `stop_fd` is readable. Gives 0, or the reason.
int dither_start(struct dither *dither, struct events *events, int stop_fd);
void dither_join(struct dither *dither);
