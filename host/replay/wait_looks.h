// What the agent's looks from outside have found of one thread's waits.
#pragma once

#include "host/replay/wait_estimate.h"

struct wait_guess {
	uint64_t begin_us; // of its wait
	uint32_t stack;
};

// All zeros is empty.
struct wait_looks {
	uint32_t pid;			// the thread's, which the caller sets
	struct map slept;		// the sites at which each process was found asleep
	VEC(struct wait_guess) guesses; // in the order of their waits
};

void wait_looks_deinit(struct wait_looks *looks);

// A look found the thread asleep in this wait, which has its site by now if any can be had.
void wait_looks_note_asleep(struct wait_looks *looks, struct wait *wait);

// A look found it ready to run. Before that come the stacks that it may then have had.
void wait_looks_note_awake(struct wait *wait);
void wait_looks_note_guess(struct wait_looks *looks, const struct wait *wait, uint32_t stack);

// Draws the conclusions that need all of the thread's waits, and makes ready for the next thread.
void wait_looks_settle(struct wait_looks *looks, struct wait_vec *waits);
