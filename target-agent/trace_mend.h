// A ptrace stop acts on a system call as a signal does: most calls restart by themselves, but some
// fail with EINTR, and a transfer ends early. This makes the rest of such a call, so that the
// program sees the result that it would have had.
#pragma once

#include "target-agent/trace_registers.h"

// All zeros is idle. In any other state the thread must be resumed with PTRACE_SYSCALL.
struct mend {
	enum {
		MEND_IDLE,
		MEND_REWOUND,
		MEND_CALLING,
	} state;
	struct trace_registers cut; // as the call first returned
	struct system_call call;    // as the program made it
	uint64_t moved;		    // bytes or messages of a transfer, so far
	uint64_t began_ns;
	uint64_t signalled_pc; // where a real signal last ended a call
};

// At a stop that the program would not have had. The thread has been asleep since `began_ns`.
void mend_begin(struct mend *mend, pid_t tid, const struct trace_registers *registers,
		uint64_t began_ns);

// At a system-call stop.
void mend_step(struct mend *mend, pid_t tid);

// At a stop for a signal that the program will notice, which ends the call after all.
void mend_yield(struct mend *mend, pid_t tid);

// Before the tracer leaves, at any stop: the thread goes on with the program's own registers.
void mend_abandon(struct mend *mend, pid_t tid);
