// The agent takes its signals from a descriptor, between two steps of its work.
#pragma once

#include "sonde/signal_state.h"

struct signals {
	int fd;
	struct signal_state inherited;
};

// Blocks them all, since those for a program's process group or for a whole job are not meant for
// the agent. A forked process may go on using the descriptor.
void signals_open(struct signals *signals);

// Takes those that have come. True if one asked this process to end, and is not to be ignored.
bool signals_take(const struct signals *signals);

// For a process that has nothing left to put in order, so that a request to end just ends it.
void signals_unblock(void);
