// The columns that say how a row is spread over ranks or hosts.
#pragma once

#include "host/profile/imbalance.h"
#include "host/report/columns.h"

// Minimum, mean and maximum, and who has the maximum; unless `is_brief`, also the rest.
void spread_columns_add(struct table *table, const struct report_request *request,
			const struct members *members, bool is_brief);
void spread_cells_add(struct table *table, const struct report_request *request,
		      const struct members *members, const struct spread *spread, bool is_brief);

// Says which streams the figures leave out, or hold only a part of.
void spread_note_gaps(const struct report_request *request);
