// Finds the call that repeats a process's exec, with the same file, arguments, environment and
// name.
#pragma once

#include "sonde/buf.h"
#include "target-agent/trace_remote.h"

// The part of its stack that the exec filled.
struct initial_stack {
	struct buf bytes;
	uint64_t argv; // their address
	uint64_t name; // that of the path that it was given, which comes last
};

// It stays empty if the process is closed to the tracer.
void initial_stack_read(struct initial_stack *stack, uint32_t pid, unsigned word_bytes);

// Puts the stack back as it was read, and fills in `call`. False if no path leads to the file.
// *lent_fd may become a descriptor that was opened for the call, and that an exec will close.
bool exec_prepare(const struct remote *remote, const struct initial_stack *stack,
		  struct system_call *call, int *lent_fd);
