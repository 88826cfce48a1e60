// Every event that a target has a name for.
#pragma once

#include "host/pmu/event.h"
#include "sonde/buf.h"

// Appends the event, with a default period if it can take samples. A name stands for several on
// unlike cores, and on the boxes of an uncore PMU. The error offers the nearest names.
MUST_USE struct err *event_name_find(const struct machine *machine, const char *name,
				     struct events *events);

// By its form alone, as in "sched:sched_switch".
bool event_name_is_tracepoint(const char *name);

// Lists them under headings, one a line. The text is not yet safe to print.
void event_names_describe(const struct machine *machine, struct str_vec *lines);
