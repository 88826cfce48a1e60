// Tells the agent what to run, and sends it the program if need be.
#pragma once

#include "host/session/connection.h"

// All of this is borrowed.
struct launch {
	const struct str_vec *argv;
	const struct str_vec *environment;   // "NAME=VALUE", on top of the target's own
	const char *working_dir, *spool_dir; // may be NULL
	bool upload;			     // argv[0] is a file on this host
	uint64_t duration_ns;		     // 0 for no limit
};

// Fails at once for what the agent could not be told, or the host cannot upload.
MUST_USE struct err *launch_check(const struct launch *launch);

MUST_USE struct err *launch_upload(struct connection *connection, const struct launch *launch,
				   struct console *console);
void launch_start(struct connection *connection, const struct launch *launch, const Pb__Plan *plan);
