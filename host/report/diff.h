// A comparison as a table.
#pragma once

#include "host/profile/comparison.h"
#include "host/report/report.h"

// The request is that of a run of the new side.
MUST_USE struct err *diff_print(const struct report_request *request,
				const struct comparison *comparison, const char *heading);

// An error that names the rows that surely grew by more than `share`, or else the total if it did.
// Runs that did not end alike are an error too.
MUST_USE struct err *diff_gate(const struct comparison *comparison, double share);

// What must be said of a comparison that has a side of one run; else NULL.
const char *diff_caveat(const struct comparison *comparison);

// Appends "1.000 s to 1.300 s, +30.0% (+20.4% to +40.4%)".
void compared_describe(const struct compared *row, const struct comparison *comparison,
		       struct buf *out);
