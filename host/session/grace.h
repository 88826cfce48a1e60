// The time between the end of sampling and that of the program: says what is waited for, and
// decides when a program that was asked to end is left running.
#pragma once

#include "host/base/console.h"
#include "host/session/intake.h"

// Set the first two, and leave the rest zero.
struct grace {
	struct console *console;
	bool is_endless; // this process stands in for the program, and cannot leave
	uint32_t asked_signal;
	bool killed, told;
	uint64_t turn_ns, waited_ns; // since the last request
};

// Call it at each turn at which the agent is heard. True once the wait is over.
bool grace_step(struct grace *grace, const struct intake *intake);
