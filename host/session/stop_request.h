// How a signal to the controller reaches its collection.
#pragma once

#include "proto/record.pb-c.h"
#include "sonde/base.h"

struct stop_request {
	bool stops; // the sampling, for this reason
	Pb__StopReason reason;
	int signal;	    // that asks a launched program to end, or 0
	bool reached_group; // a local program in the controller's process group has had that
	uint64_t time_ns;   // at which the signal came
	bool leaves;	    // the program is waited for no longer
};

// What a request depends on.
struct run_state {
	uint32_t program_pid; // of a launched program that is not known to have ended, else 0
	bool is_waiting;      // sampling is over, and only the program is waited for
};

struct stop_source {
	int fd; // readable when `take` has something to do
	// Call it at each turn. False if there is no request. It may end the process.
	bool (*take)(struct stop_source *source, struct run_state state,
		     struct stop_request *request);
};
