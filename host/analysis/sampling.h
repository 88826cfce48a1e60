// The part of a plan that every sampling analysis shares: features, rate, stack copy and rings.
#pragma once

#include "host/analysis/knobs.h"
#include "proto/facts.h"

// Fills in all but the event.
MUST_USE struct err *sampling_plan(struct facts facts, const struct knobs *knobs, Pb__Plan *plan,
				   struct str_vec *notes);
