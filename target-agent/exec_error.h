// Explains why a program did not start. Only the target can tell the causes of one errno apart.
#pragma once

#include "sonde/err.h"

// Call it in the process whose execvp() failed, which has the folder, PATH and user that count.
MUST_USE struct err *exec_error(const char *name, int code, bool is_local);
