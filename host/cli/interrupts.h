// Turns the first Ctrl-C, SIGTERM or hang-up during a collection into a byte on a pipe. The second
// ends the process at once, whatever it is doing: raw data is safe at any moment.
#pragma once

#include <signal.h>

#include "sonde/err.h"

struct interrupts {
	int fds[2];
	struct sigaction saved[3];
	char *farewells[2];
};

// There is one at a time. Read fds[0]. The result's folder is for the parting message.
MUST_USE struct err *interrupts_catch(struct interrupts *interrupts, const char *result_dir);

// The target has nothing more to give, so even the first request ends the process.
void interrupts_collection_over(struct interrupts *interrupts);

// Whether any collection of this process was asked to stop by a signal.
bool interrupts_were_requested(void);

// It may follow a failed interrupts_catch(), or none if the struct is all zeros.
void interrupts_release(struct interrupts *interrupts);
