// The reports, and the exports, which take the same request.
#pragma once

#include "host/base/console.h"
#include "host/profile/query.h"
#include "host/report/table.h"
#include "host/result/result.h"
#include "sonde/map.h"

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
	struct arrangement arrangement;
	struct map *binaries;	       // may be NULL; else annotation keeps the modules open here
	struct source_log *source_log; // may be NULL; else annotation adds the files that it meets
	bool no_source;	     // lines go by their numbers alone, and no source file is opened
	bool with_arguments; // an export is to show the command line, which is redacted otherwise
	bool names_metric;   // the user chose the query's metric
};

enum report_trait {
	IS_BINARY = 1, // so it is never written to a terminal
	HAS_NO_GROUPS = 2,
	HAS_NO_LIMIT = 4,
	HAS_NO_COMMAND_LINE = 8,
	TAKES_SOURCE = 16, // an export with a place for source text
};

struct report {
	const char *name, *help;
	struct err *(*print)(const struct report_request *request);
	unsigned traits;
};

extern const struct report report_summary, report_hotspots, report_top_down, report_callstacks,
	report_gprof_cc, report_hw_events, report_timeline, report_imbalance, report_mpi;

// Ends with NULL.
extern const struct report *const reports[];

// `what` names the list in the error.
MUST_USE struct err *report_find(const struct report *const *list, const char *what,
				 const char *name, const struct report **report);

// Arranges the table as the user chose, with the request's limit, and prints it.
MUST_USE struct err *report_print(const struct report_request *request, struct table *table);

// Says why there are no `rows` or how uncertain they are, and which filters seem to be mistyped.
void report_note_misses(const struct report_request *request, size_t rows);

// Fills a table as `report hotspots` does; gives how many rows there are before the limit.
size_t hotspots_table(const struct profile *profile, const struct query *query, size_t limit,
		      struct table *table);
