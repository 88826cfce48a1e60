// Formats that other tools read.
#pragma once

#include "host/report/columns.h"

extern const struct report export_folded, export_pprof, export_firefox, export_speedscope,
	export_sqlite;

// Ends with NULL.
extern const struct report *const exports[];
