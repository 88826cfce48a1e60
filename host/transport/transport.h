// A byte stream to a shell script that runs on a target.
#pragma once

#include "host/base/console.h"
#include "host/transport/target.h"

struct transport {
	int fd;	      // the script's stdin and stdout
	int error_fd; // a file that collects the start of its stderr, and the transport's own
	// For a local target: copies of our 0, 1 and 2, by the numbers that the script has them
	// under.
	int stdio[3];
	pid_t pid; // of a command, or 0
	struct ssh_pump *pump;
};

// The script holds no single quote, backslash, newline or '!', so that any login shell passes it
// on.
MUST_USE struct err *transport_open(struct transport *transport, const struct target *target,
				    const struct login_options *options, const char *script,
				    struct console *console);

// What the far side, or the command, has complained of; the caller frees it. It may be empty.
char *transport_complaint(const struct transport *transport);

// Hangs up, and gives the far side a moment to leave. It also follows a failed transport_open().
void transport_close(struct transport *transport, unsigned patience_ms);

// Call it before forking many processes that will log in, so that they share libssh's tables.
void transport_prepare_for_many(void);
