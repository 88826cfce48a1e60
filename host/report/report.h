// The reports, and the exports, which take the same request.
#pragma once

#include "host/base/console.h"
#include "host/profile/query.h"
#include "host/report/table.h"
#include "host/result/result.h"

// All of this is borrowed.
struct report_request {
	const struct result *result;
	const struct profile *profile;
	const struct query *query;
	size_t limit; // of rows; 0 for the report's own default
	struct output output;
	struct console *console;
	const char *function; // from -source-object, or NULL; the query is filtered to it
	const struct str_vec *source_dirs; // may be NULL
};

struct report {
	const char *name, *help;
	struct err *(*print)(const struct report_request *request);
};

extern const struct report report_summary, report_hotspots, report_top_down;

// Ends with NULL.
extern const struct report *const reports[];

// `what` names the list in the error.
MUST_USE struct err *report_find(const struct report *const *list, const char *what,
				 const char *name, const struct report **report);

// Fills a table as `report hotspots` does; gives how many rows there are before the limit.
size_t hotspots_table(const struct profile *profile, const struct query *query, size_t limit,
		      struct table *table);

// The four columns of CPU time.
void time_columns_add(struct table *table);
void time_cells_add(struct table *table, const struct cost *cost);

// The four columns that describe a function.
void function_columns_add(struct table *table);
void function_cells_add(struct table *table, const struct profile *profile, uint32_t function);
