// The ptrace sampler, for targets that refuse perf_event_open. It is a process of its own, so that
// its waits do not mix with the agent's, and it stands in for the kernel: it fills the same rings.
#pragma once

#include "target-agent/events.h"
#include "target-agent/family.h"
#include "target-agent/subject.h"

// The processes that the summary must tell of.
enum trace_tally {
	TRACE_RELEASED,	    // let go, to keep the privileges of their files
	TRACE_UNPRIVILEGED, // for which that failed
	TRACE_CLOSED,	    // whose memory the tracer may not read
	TRACE_TALLY_COUNT,
};

// All zeros is one that was never started, for which the other calls do nothing.
struct tracer {
	pid_t pid;	     // until it is stopped
	pid_t lingering_pid; // after that, if it stayed
	uint64_t own_bytes;
	struct tracer_board *board; // shared with that process
};

// Makes the rings, and takes hold of the subject. The agent must have no other thread yet.
MUST_USE struct err *tracer_start(struct tracer *tracer, struct events *events,
				  const Pb__Plan *plan, const struct subject *subject,
				  struct family *family);

void tracer_set_sampling(struct tracer *tracer, bool on);

// Lets go of the threads, within a tenth of a second. No record is written after this. While a
// transfer is being completed the tracer lingers, with nothing of the agent's open, and then exits
// by itself; any wait may reap it. It does the same when the agent dies, and must not be killed.
void tracer_stop(struct tracer *tracer);

// The tracer is a child of the agent, but no part of the program. 0 once it has been reaped.
pid_t tracer_pid(const struct tracer *tracer);

// NULL if there was no such process. The caller frees it.
char *tracer_warning(const struct tracer *tracer, enum trace_tally tally);

// How often it came late and found a thread's work over, of the times that it looked for work.
uint32_t tracer_late_percent(const struct tracer *tracer);

// The most memory that it was seen to have besides the agent's program and rings.
uint64_t tracer_own_bytes(struct tracer *tracer);

uint64_t tracer_cpu_ns(const struct tracer *tracer);
void tracer_deinit(struct tracer *tracer);
