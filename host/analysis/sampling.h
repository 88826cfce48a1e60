// The part of a plan that every sampling analysis shares: features, rate, stack copy and rings.
#pragma once

#include "host/analysis/knobs.h"
#include "proto/facts.h"

// Fails, with the remedy, unless perf_event_open may be used and the knobs let it.
MUST_USE struct err *sampling_needs_events(struct facts facts, const struct knobs *knobs);

// A plan for the kernel's timer, or for ptrace. Sampling on cycles is left to the caller.
MUST_USE struct err *sampling_plan(struct facts facts, const struct knobs *knobs, Pb__Plan *plan,
				   struct str_vec *notes);
