// The kernel's own account of the subject's CPU time while sampling is on, which the host checks
// the samples against. It does not depend on the sampling events.
#pragma once

#include "target-agent/family.h"
#include "target-agent/program.h"
#include "target-agent/subject.h"

struct usage {
	uint64_t cpu_ns, system_ns;
	// By /proc and the accounts of reaped children. Unlike a task clock, those follow a process
	// that the kernel protects.
	uint64_t tree_ns;
};

static inline uint64_t less(uint64_t have, uint64_t taken)
{
	return have - MIN(have, taken);
}

struct meter {
	const struct subject *subject;
	struct family *family;
	struct program *program;
	int clock_fd; // a launched program's task clock, or -1
	bool running;
	struct usage closed;	   // of the stretches between pauses that are over
	struct usage base, latest; // readings in the current one
	uint64_t slack_ns;
};

// A launched program must not have been released yet.
void meter_init(struct meter *meter, const struct subject *subject, struct family *family,
		struct program *program, bool may_open_clock);
void meter_deinit(struct meter *meter);

void meter_set_running(struct meter *meter, bool running);

// Call it now and then: a process that ends takes its account with it. While the meter runs, only
// `cpu_ns` is up to date unless the reading is `thorough`.
struct usage meter_read(struct meter *meter, bool thorough);
