// Asks the servers in DEBUGINFOD_URLS for files by build id. libdebuginfod, with curl behind it,
// is loaded only then, since that would slow every start of sonde.
#pragma once

#include "host/base/console.h"

// Set `console`, and zero the rest.
struct debuginfod {
	struct console *console;
	bool tried, broken;
	void *library;
	struct debuginfod_client *client;
};

// The path of a downloaded file, which the caller frees; or NULL. `program` asks for the binary
// itself, not its debug file.
char *debuginfod_get(struct debuginfod *servers, const char *build_id, bool program);
void debuginfod_close(struct debuginfod *servers);
