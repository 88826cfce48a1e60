// The new side's flame graph, with each frame coloured by how it surely changed.
#pragma once

#include "host/report/diff.h"

// As diff_print().
void diff_flame_print(const struct report_request *request, const struct comparison *comparison,
		      const char *heading);
