// One collection as the host sees it: starts it, stores the stream, relays the program's input and
// output, and fetches files, until the agent has nothing more.
#pragma once

#include "host/binary/search.h"
#include "host/result/receipt.h"
#include "host/session/launch.h"

// All of this is borrowed.
struct session_setup {
	struct connection *connection;
	const struct launch *launch;
	const Pb__Plan *plan;
	const struct result *result;
	struct receipt *receipt;
	struct search *search;
	struct console *console;
	// Gives one byte, the signal's number, for each request to stop. The first stops the
	// collection; the second stops waiting for the agent.
	int interrupt_fd;
};

struct session_outcome {
	bool started;	// the result holds data, whatever else went wrong
	bool abandoned; // by a second interrupt
	bool mid_line;	// the program's stdout does not end with a newline
	int exit_code;	// as a shell would give it; 0 if unknown
};

// After the start, a failure is also written into the receipt.
MUST_USE struct err *session_run(const struct session_setup *setup,
				 struct session_outcome *outcome);
