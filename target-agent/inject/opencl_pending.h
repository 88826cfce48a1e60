// Follows a command from its enqueueing to its end.
#pragma once

#include "target-agent/inject/opencl_queues.h"

struct command {
	struct offload_report task;
	struct queue *queue; // NULL if the command is not timed
	uint64_t launched_ns;
	cl_event *event, own;
};

// False if the command is not to be timed. Otherwise describe `task`, and launch it.
bool command_begin(struct command *command, cl_command_queue handle);

// Gives what the driver must get in place of the program's `event`.
cl_event *command_launch(struct command *command, cl_event *event);

// Takes the driver's answer, and gives it back. It may follow a command_begin() that was false.
cl_int command_end(struct command *command, cl_int status, bool blocking);

#define WAITS cl_uint wait_count, const cl_event *waits, cl_event *event
#define WAITED wait_count, waits, event
