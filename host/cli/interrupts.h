// Turns Ctrl-C, SIGTERM and a hang-up into bytes on a pipe, for as long as a collection runs.
#pragma once

#include <signal.h>

#include "sonde/err.h"

struct interrupts {
	int fds[2];
	struct sigaction saved[3];
};

// There is one at a time. Read fds[0].
MUST_USE struct err *interrupts_catch(struct interrupts *interrupts);
void interrupts_release(struct interrupts *interrupts);
