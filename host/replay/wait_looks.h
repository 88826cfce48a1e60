// What the agent's looks from outside have found of the waits.
#pragma once

#include "host/replay/wait_estimate.h"

struct wait_guess {
	uint32_t stack;
	uint32_t previous; // the number of the wait's guess before this one
};

// All zeros is empty.
struct wait_looks {
	uint32_t pid;			// of the wait in hand, which the caller sets
	struct map slept;		// the sites at which each process was found asleep
	VEC(struct wait_guess) guesses; // numbered from 1
};

void wait_looks_deinit(struct wait_looks *looks);

// A look found the thread asleep in this wait, which has its site by now if any can be had.
void wait_looks_note_asleep(struct wait_looks *looks, struct wait *wait);

// A look found it ready to run. Before that come the stacks that it may then have had.
void wait_looks_note_awake(struct wait *wait);
void wait_looks_note_guess(struct wait_looks *looks, struct wait *wait, uint32_t stack);

// Draws conclusions from where the process has slept, as far as that is known by now. It may be
// called again when more is.
void wait_looks_settle(const struct wait_looks *looks, struct wait *wait);
