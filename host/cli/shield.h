// Keeps Ctrl-C from a local program that sonde is waiting for: to many, a second SIGINT means "do
// not save". A child takes the terminal's foreground, and reports the signals that are typed.
#pragma once

#include <signal.h>
#include <stdbool.h>

// All zeros is lowered.
struct shield {
	pid_t pid;
	int tty_fd;
	struct sigaction saved[2];
};

// Writes a byte with the signal's number to `report_fd` for each that the terminal sends, also for
// SIGTTIN and SIGTTOU, which stop the processes of this group that need the terminal back. False if
// that would disturb: this is no foreground job of its own, or the terminal is in raw mode.
bool shield_raise(struct shield *shield, int report_fd);

void shield_lower(struct shield *shield);

// Acts on a report other than SIGINT, as if there had been no shield.
void shield_pass(struct shield *shield, int number);

// For a session leader, whose exit hangs up on the terminal's foreground: makes that the child
// `stand_in` alone. A signal handler may call it.
void shield_from_hangup(pid_t stand_in);
