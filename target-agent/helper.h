// A command that runs beside a collection. It is no descendant of the agent, so it is never taken
// for a part of the program; and the kernel kills it when the agent ends, in whatever way.
#pragma once

#include "sonde/vec.h"

struct helper {
	int output_fd; // its stdout and stderr; does not block
	int leash_fd;  // closing this kills it
};

// Call it while a launched program still waits. If it cannot start, its output ends at once.
void helper_start(struct helper *helper, char *const *argv);
void helper_stop(struct helper *helper);
