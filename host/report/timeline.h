// The two renderings of `report timeline`.
#pragma once

#include "host/report/columns.h"
#include "host/report/device_lanes.h"

// Appends the name of a lane: its groups, or "Total".
void timeline_label(const struct profile *profile, const struct query *query,
		    const struct slices *slices, size_t lane, struct buf *out);

MUST_USE struct err *timeline_print_text(const struct report_request *request,
					 const struct query *query, struct slices *slices);
