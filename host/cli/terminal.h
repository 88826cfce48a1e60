// The console of the command line: messages on stderr, a status line, and questions on the tty.
#pragma once

#include "host/base/async.h"
#include "host/base/console.h"
#include "sonde/buf.h"

struct terminal {
	struct console console; // first, so that its callbacks can find the rest
	bool quiet, shows_status;
	unsigned rows; // of the screen when its last row was reserved; 0 if it is not
	bool defers;
	struct buf deferred, writing;
	struct async writer;
};

void terminal_init(struct terminal *terminal, bool quiet);

// In a forked process: the status line stays the parent's.
void terminal_disown(struct terminal *terminal);

// While on, a thread writes the notes, so that a stderr that is held holds up nobody. Each call for
// a note or the status passes on more of them, and turning it off waits for the rest.
void terminal_defer_notes(struct terminal *terminal, bool on);

// Undoes what was done to the terminal. A signal handler may call it.
void terminal_restore(void);

// Prints even when quiet.
void terminal_error(struct terminal *terminal, const char *text);

// The width of a terminal, or 0 if the descriptor is none.
size_t terminal_columns(int fd);
bool terminal_has_colour(int fd);
