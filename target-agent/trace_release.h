// Gives a process the privileges that its exec withheld because it is traced: in place of its first
// system call it makes the exec again, and is detached on the way in.
#pragma once

#include "target-agent/trace_exec.h"

// All zeros is idle. While it is pending, the thread must be resumed with PTRACE_SYSCALL.
struct release {
	bool pending;
	bool rehearsed; // the exec has been repeated once, still traced
	uint64_t entry_pc;
	struct initial_stack stack;
};

enum release_outcome {
	RELEASE_KEPT,	// it is still traced, at a system-call stop
	RELEASE_FAILED, // so it is, and goes on without its privileges
	RELEASE_DONE,	// it is detached
};

// At the stop for an exec.
void release_begin(struct release *release, pid_t pid);

// At a system-call stop while it is pending. It waits for the few calls that it has the process
// make.
enum release_outcome release_step(struct release *release, pid_t pid);

void release_deinit(struct release *release);
