// Takes the signals that come during a collection. The first Ctrl-C or SIGTERM stops it, the second
// leaves a program that is waited for, and any other ends the process at once: raw data is safe at
// any moment. Beside a local program, sonde shares its process group, and stands in for it.
#pragma once

#include "host/base/signals.h"
#include "host/cli/shield.h"
#include "host/cli/terminal.h"
#include "host/job/witness.h"
#include "host/session/stop_request.h"
#include "sonde/err.h"

enum interrupts_subject {
	INTERRUPTS_NO_PROGRAM,
	INTERRUPTS_REMOTE_PROGRAM, // or one that has no terminal in common with sonde
	INTERRUPTS_LOCAL_PROGRAM,
};

struct interrupts {
	struct stop_source source; // first, so that its callback can find the rest
	enum interrupts_subject subject;
	struct console *console;
	struct terminal *terminal;
	int write_fd;
	uint64_t caught;
	struct sigaction saved[SIGNAL_LAST + 1];
	struct witness witness;
	struct shield shield;
	unsigned requests;
	bool invitation_is_due; // for a second Ctrl-C
	char *result_dir, *farewells[2];
};

// There is one at a time. Until the collection is over, notes do not wait for the terminal. The
// result's folder is for the parting message.
MUST_USE struct err *interrupts_catch(struct interrupts *interrupts,
				      enum interrupts_subject subject, struct console *console,
				      struct terminal *terminal, const char *result_dir);

// The target has nothing more to give, so even the first request ends the process.
void interrupts_collection_over(struct interrupts *interrupts);

// Whether any collection of this process was asked to stop by a signal.
bool interrupts_were_requested(void);

// It may follow a failed interrupts_catch(), or none if the struct is all zeros.
void interrupts_release(struct interrupts *interrupts);
