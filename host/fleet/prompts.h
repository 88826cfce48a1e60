// Questions from many logins on one terminal. Each login gets a terminal of its own, so that it is
// all one whether sonde asks, or ssh, or a launcher. What appears there is put to the user, one
// question at a time.
#pragma once

#include "host/base/console.h"
#include "sonde/buf.h"

struct booth {
	int fd; // the far side of the login's terminal, or -1
	struct buf shown;
	uint64_t shown_ns;
	bool echoes;	    // the next line is the answer again
	size_t last_answer; // which of the known ones it was given last, from 1
};

struct known_answer {
	char *question, *answer;
	bool confirmed; // the user typed it twice
};

// A key's passphrase, and the verdict on a host key, are asked for once.
VEC_DECLARE(known_answers, struct known_answer);
void known_answers_deinit(struct known_answers *known);

// False with errno set.
bool booth_open(struct booth *booth);
void booth_close(struct booth *booth);

// In a process that has just begun a session: makes it the controlling terminal.
void booth_enter(const struct booth *booth);

// Takes in what was written there.
void booth_listen(struct booth *booth);

// Once the writing has stopped: asks the user, or passes on what is no question. True if it did.
bool booth_serve(struct booth *booth, const char *label, struct known_answers *known,
		 struct console *console);
