// Starts the program, with all that it would have had without sonde.
#pragma once

#include <sys/resource.h>

#include "proto/control.pb-c.h"
#include "sonde/err.h"
#include "sonde/signal_state.h"

// All of this is borrowed.
struct launcher_setup {
	const Pb__Program *request;
	const char *uploaded_path; // may be NULL
	const int *stdio;	   // its 0, 1 and 2
	// As the agent found these two.
	struct rlimit descriptor_limit;
	struct signal_state signals;
};

// A child between fork and exec. All zeros is none.
struct launcher {
	pid_t pid;
	int go_fd, report_fd;
};

// Forks a child that waits for launcher_release(). There must be no other thread yet.
MUST_USE struct err *launcher_fork(struct launcher *launcher, const struct launcher_setup *setup);

// Lets the child exec, and waits until it has.
MUST_USE struct err *launcher_release(struct launcher *launcher);

// A child that was not released exits.
void launcher_deinit(struct launcher *launcher);
