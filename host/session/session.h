// One collection as the host sees it: starts it or picks it up, stores the stream, relays the
// program's input and output, and fetches files, until the agent has nothing more.
#pragma once

#include "host/binary/search.h"
#include "host/result/receipt.h"
#include "host/session/clock_gauge.h"
#include "host/session/launch.h"
#include "host/session/stop_request.h"

struct session;

// What ties a session to the others of a fleet.
struct fellowship {
	// Called at each turn of the session's loop, which `fd` wakes when it can be read.
	void (*turn)(struct fellowship *fellowship, struct session *session);
	int fd;
	int turns_fd;		   // decides who fetches a file that several have
	struct clock_gauge *gauge; // goes on measuring; may be NULL
};

// All of this is borrowed.
struct session_setup {
	struct connection *connection; // open; the session closes it
	const struct ticket *ticket;
	const struct launch *launch; // NULL to pick up the collection that the ticket is for
	const Pb__Plan *plan;
	const struct result *result;
	struct receipt *receipt;
	struct search *search;
	struct console *console;
	struct stop_source *stop_source; // may be NULL
	struct fellowship *fellowship;	 // NULL for a session on its own
	bool no_cache;			 // files go straight to the result, which other ranks share
	bool no_return;		 // the agent is on this machine, and no other controller can come
	uint64_t fetch_delay_ns; // another rank goes first, and has most likely stored them by then
};

struct session_outcome {
	bool started;	// the result holds data, whatever else went wrong
	bool detached;	// the collection goes on by itself
	bool cancelled; // its data is not wanted
	bool mid_line;	// the program's stdout does not end with a newline
	bool has_status;
	uint32_t running_pid; // of a program that was not seen to end, else 0
	int exit_code;	      // as a shell would give it; 0 if unknown
	int output_errno,
		output_fd; // why the program's output could not be written, or 0; and where
};

// After the start, a failure is also written into the receipt.
MUST_USE struct err *session_run(const struct session_setup *setup,
				 struct session_outcome *outcome);
