// The settings of `-knob NAME=VALUE`.
#pragma once

#include "host/base/console.h"
#include "proto/record.pb-c.h"
#include "sonde/buf.h"
#include "sonde/err.h"

struct knobs {
	uint64_t interval_ns; // 0 where the user left it to sonde, as are the next two
	uint32_t stack_bytes, cpus_per_worker;
	bool no_stacks, stacks_chosen;
	Pb__Sampler sampler;
	bool counts_only;
	const char *event_list;		// borrowed from the setting; NULL if there was none
	bool lists_events, lists_knobs; // a value was "?"
	// Options of `collect` that bear on the plan.
	bool system_wide, attached;
	uint64_t ring_buffer_ns;
	// For a rank of a job, which shares its node: the CPUs that get rings, and what may be
	// locked for each of them, less the header pages. 0 CPUs for any other collection.
	uint32_t rank_cpus;
	uint64_t rank_lockable_bytes;
	uint64_t device_interval_ns; // between readings of GPUs; 0 for the default
	bool no_tasks;		     // no library is loaded into the program
};

struct knob {
	const char *name, *values, *help;
	bool (*set)(struct knobs *knobs, const char *value);
	const char *analyses; // that it means something to; NULL for all
};

// NULL past the last.
const struct knob *knob_at(size_t index);

MUST_USE struct err *knobs_set(struct knobs *knobs, const char *setting, struct console *console);

// Says which of the settings mean nothing to an analysis.
void knobs_note_unused(const struct str_vec *settings, const char *analysis,
		       struct console *console);
