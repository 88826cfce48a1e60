// A ptrace stop acts on a system call as a signal does: most calls restart by themselves, but some
// fail with EINTR, and a transfer ends early. This makes the rest of such a call, so that the
// program sees the result that it would have had.
#pragma once

#include "target-agent/trace_registers.h"

// All zeros is idle.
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
	bool result_stands; // a real signal or job control caused it; until the next call
	struct {
		unsigned count, stops_left;
		uint64_t call_pc;
	} handlers; // of signals, that have not returned yet
};

// Whether the thread must be resumed with PTRACE_SYSCALL.
static inline bool mend_traces_calls(const struct mend *mend)
{
	return mend->state || mend->result_stands || mend->handlers.count;
}

// At a stop that the program would not have had. The thread has been asleep since `began_ns`.
void mend_begin(struct mend *mend, pid_t tid, const struct trace_registers *registers,
		uint64_t began_ns);

// At a system-call stop. When `leaving`, a wait is left for the kernel to restart, and the thread
// must be detached at once.
void mend_step(struct mend *mend, pid_t tid, bool leaving);

// At a stop for a signal that the program will notice, which ends the call after all.
void mend_yield_to_signal(struct mend *mend, pid_t tid);

// At a stop by job control, which does so too.
void mend_yield_to_stop(struct mend *mend, pid_t tid);
