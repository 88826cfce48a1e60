// Tries one analysis as a user would: collects, finalizes and reports the agent's own workload.
#pragma once

#include "host/cli/actions.h"
#include "host/cli/verdict.h"
#include "host/session/connection.h"

// All of this is borrowed.
struct trial {
	const struct invocation *invocation; // of `self-check`
	const struct analysis *analysis;
	struct connection *connection; // open; the trial closes it
	const char *result_dir;	       // free before, and afterwards
	FILE *log;
};

// What goes wrong is in the verdict. It fails only if the user stops it.
MUST_USE struct err *trial_run(const struct trial *trial, struct verdict *verdict);

// Writes a line that is safe to show.
PRINTF_LIKE(2, 3) void log_line(FILE *log, const char *format, ...);
