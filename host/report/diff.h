// A comparison as a table.
#pragma once

#include "host/profile/comparison.h"
#include "host/report/report.h"

// The request is the new side's. `base_dir` names the other.
MUST_USE struct err *diff_print(const struct report_request *request,
				const struct comparison *comparison, const char *base_dir);

// Appends "1.000 s to 1.300 s, +30.0% (+20.4% to +40.4%)".
void compared_describe(const struct compared *row, const struct comparison *comparison,
		       struct buf *out);
