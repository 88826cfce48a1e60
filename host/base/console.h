// How library code speaks to the user. The command layer implements it, and makes the text safe.
#pragma once

#include "sonde/base.h"

struct console {
	void (*note)(struct console *console, const char *text);
	// Replaces the line that shows what is going on; NULL removes it.
	void (*status)(struct console *console, const char *text);
	// Asks on the terminal; NULL without an answer. This is itself NULL if there is no
	// terminal.
	char *(*ask)(struct console *console, const char *prompt, bool secret);
};

PRINTF_LIKE(2, 3) void console_note(struct console *console, const char *format, ...);
PRINTF_LIKE(2, 3) void console_status(struct console *console, const char *format, ...);

// A status with a bar.
void console_progress(struct console *console, const char *doing, uint64_t done, uint64_t total,
		      const char *detail);
