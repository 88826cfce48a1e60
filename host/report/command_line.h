// What was run, as one line for a shell.
#pragma once

#include "host/base/json.h"

// The program with its arguments, or perf's own line for an import; empty if sonde launched
// nothing. The caller frees it; it is not yet safe to print.
char *command_line_of(const json_t *summary);
