// The columns that say how a row is spread over ranks or hosts.
#pragma once

#include "host/profile/imbalance.h"
#include "host/report/columns.h"

// Minimum, mean and maximum, and who has the maximum; unless `is_brief`, also the rest.
void spread_columns_add(struct table *table, const struct report_request *request,
			const struct members *members, bool is_brief);
void spread_cells_add(struct table *table, const struct report_request *request,
		      const struct members *members, const struct spread *spread, bool is_brief);

// Whether a report's text is to have the brief columns. CSV and JSON have the same columns for any
// number of streams.
bool spreads_are_shown(const struct report_request *request);
// Once the report is printed, says what those columns are over, and where to find more.
void spread_note_brief(const struct report_request *request, const struct members *members);

// Says which streams the figures leave out, or hold only a part of.
void spread_note_gaps(const struct report_request *request);
