// Tells a signal that was sent to this process alone from one that its whole group, or every
// process of its job, was sent. Nothing in a signal says which it is, so a child waits for it too.
#pragma once

#include <stdbool.h>

// Call it with all signals blocked. It gives a descriptor, or -1; the witness ends when that
// closes.
int witness_start(void);

// For a signal that this process has just taken. It waits a moment for a sender that goes from one
// process to the next, and takes any repeats of the signal that came meanwhile.
bool witness_saw(int fd, int number);
