// Puts a label before each line that this process, or a child of it, writes to stdout and stderr.
// Processes that share the turns never write into each other's lines.
#pragma once

#include <pthread.h>

#include "sonde/buf.h"
#include "sonde/err.h"

#define LABELLED_LINE_MAX_BYTES MIB // a longer line is broken

struct labelled {
	int from_fd, to_fd;
	uint64_t turn;
	int error;	 // why lines are dropped, or 0
	struct buf line; // that is not whole yet
};

struct labeller {
	struct labelled outputs[2];
	int turns_fd, stop_fd;
	char *label;
	pthread_t thread;
};

// The turn to hold while writing to descriptor 1 or 2.
uint64_t output_turn(int fd);

// Puts pipes in the place of the two. They hold what is written until labeller_start().
MUST_USE struct err *labeller_open(struct labeller *labeller, int turns_fd);
MUST_USE struct err *labeller_start(struct labeller *labeller, const char *label);

// Writes what is there, and ends an open line. The descriptors are left for the process's end.
void labeller_finish(struct labeller *labeller);
