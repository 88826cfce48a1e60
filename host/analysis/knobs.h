// The settings of `-knob NAME=VALUE`.
#pragma once

#include "host/base/console.h"
#include "proto/record.pb-c.h"
#include "sonde/buf.h"
#include "sonde/err.h"

struct knobs {
	uint64_t interval_ns; // 0 where the user left it to sonde, as is stack_bytes
	uint32_t stack_bytes;
	bool no_stacks, stacks_chosen;
	Pb__Sampler sampler;
	bool counts_only;
	const char *event_list;		// borrowed from the setting; NULL if there was none
	bool lists_events, lists_knobs; // a value was "?"
	// Options of `collect` that bear on the plan.
	bool system_wide, attached;
	uint64_t ring_buffer_ns;
};

MUST_USE struct err *knobs_set(struct knobs *knobs, const char *setting, struct console *console);

// Says which of the settings mean nothing to an analysis.
void knobs_note_unused(const struct str_vec *settings, const char *analysis,
		       struct console *console);

// Lists the knobs, one a line.
void knobs_describe(struct buf *out);
