// Finds the name that a mistyped one most likely meant.
#pragma once

#include "sonde/err.h"
#include "sonde/vec.h"

// NULL if none is close.
const char *nearest_name(const char *typed, const struct str_vec *names);

// A usage error that offers the nearest name, or else lists them all. `what` is like "report".
MUST_USE struct err *nearest_error(const char *what, const char *typed,
				   const struct str_vec *names);
