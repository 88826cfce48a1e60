// The columns that say what a row of a list stands for: its groups first, and details last.
#pragma once

#include "host/report/columns.h"

void list_columns_add(struct table *table, const struct query *query);
void list_cells_add(struct table *table, const struct profile *profile, const struct query *query,
		    struct subject subject);

void detail_columns_add(struct table *table, const struct profile *profile,
			const struct query *query);
void detail_cells_add(struct table *table, const struct profile *profile, const struct query *query,
		      struct subject subject);
