// What a collection samples: a launched program, a process that already runs, or the whole system.
#pragma once

#include "proto/control.pb-c.h"
#include "sonde/err.h"
#include "target-agent/cpus.h"

#define SUBJECT(kind) PB__SUBJECT__SUBJECT_##kind

struct subject {
	Pb__Subject kind;
	uint32_t pid; // 0 for the system
	uint64_t start_ticks;
	char *name; // owned: of an attached process, or the list of CPUs that was asked for
	bool with_children;
	struct cpu_mask cpus; // to sample
	bool confined;	      // those are only the CPUs that it was started on
};

// Finds what the request names. For a program, the caller fills in the pid.
MUST_USE struct err *subject_find(struct subject *subject, const Pb__Start *request);

// Whether an attached process has ended.
bool subject_is_gone(const struct subject *subject);

// Why the kernel refused, with this errno, to sample an attached process.
MUST_USE struct err *subject_refusal(const struct subject *subject, int reason);
