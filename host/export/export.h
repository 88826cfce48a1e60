// Formats that other tools read.
#pragma once

#include "host/report/report.h"

extern const struct report export_folded;

// Ends with NULL.
extern const struct report *const exports[];
