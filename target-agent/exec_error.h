// Explains why a program did not start. Only the target can tell the causes of one errno apart.
#pragma once

#include "sonde/err.h"

MUST_USE struct err *exec_error(const char *file, int code, bool is_local);
