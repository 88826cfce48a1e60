// The part of a plan that the analyses of events share.
#pragma once

#include "host/analysis/analysis.h"
#include "host/pmu/needs.h"

// How much longer than their defaults the periods of events are to be.
double counting_stretch(const struct knobs *knobs);

// Plans the analysis's metrics and the `extra` events, and samples CPU time beside them. Without
// `samples`, all only count. Where the target refuses every event, it leaves them all out.
MUST_USE struct err *counting_plan(const struct analysis *analysis, const struct machine *machine,
				   const struct knobs *knobs, bool samples,
				   const struct events *extra, Pb__Plan *plan,
				   struct str_vec *notes);

// Appends page faults, switches and migrations, as far as this user may count them.
void counting_add_software(const struct machine *machine, struct events *events);
