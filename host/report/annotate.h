// One function's time, beside its source or its instructions.
#pragma once

#include "host/report/columns.h"

MUST_USE struct err *annotate_source(const struct report_request *request, struct table *table);

// Where the function is in several binaries, as on hosts of two architectures, each is listed in
// turn, and this column is shown. The last column is never shown, and holds the module's number.
#define ASSEMBLY_BUILD "Binary"
MUST_USE struct err *annotate_assembly(const struct report_request *request, struct table *table);

// Closes what annotate_assembly() has kept in a request's `binaries`.
void annotate_binaries_close(struct map *binaries);

// The function's rows by `grouping`, and the table's total. It fails if there are none.
MUST_USE struct err *annotate_rows(const struct report_request *request, enum grouping grouping,
				   struct nodes *rows, struct table *table);
