// The threads that the tracer holds, and what it does at each of their stops.
#pragma once

#include "target-agent/trace_mend.h"
#include "target-agent/trace_progress.h"
#include "target-agent/trace_records.h"
#include "target-agent/tracer.h"

struct tracees {
	struct trace_writer writer;
	uint32_t *tallies; // by enum trace_tally; shared with the agent
	uint32_t root;
	bool with_children;
	bool awaits_exec; // the root is still a copy of the agent
	bool sampling, leaving;
	struct map threads, processes;
	VEC(struct tracee *) list;
	size_t next_idle;  // where the round of idle threads goes on
	int64_t orphan_ns; // CPU time that ended threads had no sample for
	// Looks that found a thread running, or came late and found that it had stopped; and the
	// latter.
	uint64_t looks, late_looks;
};

// Takes hold of a thread, without stopping it. Gives 0, or the reason.
int tracees_seize(struct tracees *tracees, uint32_t pid, uint32_t tid);

// Interrupts the threads that run, for a tick that was due at that time.
void tracees_tick(struct tracees *tracees, uint64_t due_ns);

// Deals with a status from waitpid, and lets the thread go on.
void tracees_handle(struct tracees *tracees, pid_t tid, int status);

// Whether the tracer may exit. If not, it sees to it: from the first call on, a thread is let go at
// its next stop, or when the transfer that it is in has been completed.
bool tracees_settle(struct tracees *tracees);

// CPU time up to now belongs to no sample.
void tracees_rebase(struct tracees *tracees);
