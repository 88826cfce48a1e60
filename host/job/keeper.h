// The process that a launcher started stands in for the rank's program, and does nothing that can
// fail or block. It passes on signals and the exit status, and leaves the profiling to a child:
//
//     launcher - keeper - collector - agent - program
//                       ` witnesses
//
// The collector and the agent have a process group of their own, so that they can close the stream
// of a program that is killed with its group. The program can outlive both, and is then the
// keeper's.
#pragma once

#include "proto/keeping.h"
#include "sonde/err.h"
#include "sonde/signal_state.h"
#include "sonde/vec.h"

// What a rank runs. All of it is borrowed.
struct ward {
	const struct str_vec *argv, *environment;
	const char *working_dir;     // may be NULL
	struct signal_state signals; // as the launcher left them
};

// Becomes the program, as if sonde had not been there. It returns only on failure.
MUST_USE struct err *ward_exec(const struct ward *ward);

// As a shell's, for a program that could not be run.
#define EXIT_NOT_RUN 127

// Returns in the collector, with the socket for the agent to inherit; or on failure, in the caller.
// The keeper sends `struct tidings` to *tidings_fd when the program starts and ends. A byte sent
// back makes it start the program by itself, unless that has started. With `own_status` it gives
// the status even of a program that the collection's end ended.
MUST_USE struct err *keeper_split(const struct ward *ward, bool own_status, int *agents_fd,
				  int *tidings_fd);
