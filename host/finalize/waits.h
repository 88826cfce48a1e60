// Pairs each thread's switches into waits and preemptions, and gives them their stacks.
#pragma once

#include "host/finalize/modules.h"

struct wait_tally {
	uint64_t waits;
};
