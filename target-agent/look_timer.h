// When a worker next looks at the threads that are off their CPUs. The times are a Poisson
// process, so that no period of a program can fall in step with them.
#pragma once

#include "sonde/base.h"

struct look_timer {
	uint64_t due_ns;
	uint64_t random;
	uint64_t cost_ns;	     // the CPU time of a round of looks, averaged
	uint64_t misses, decayed_ns; // waits that ended unseen, in about the last second
	uint64_t hurried_rounds;     // that came sooner because of misses
	bool is_spare;		     // stacks come with the switches, so few looks are needed
};

// The first round is due at once.
void look_timer_init(struct look_timer *timer, uint64_t now_ns, bool is_spare);

// Call it after each round, with the CPU time that it took and the waits missed since the last.
void look_timer_draw(struct look_timer *timer, uint64_t now_ns, uint64_t cost_ns, uint64_t misses);

// Asks the kernel to wake the calling thread on time, and not along with the program's timers.
void look_timer_sharpen(void);
