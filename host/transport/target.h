// What -target-system names.
#pragma once

#include "sonde/err.h"
#include "sonde/vec.h"

enum target_kind {
	TARGET_LOCAL,
	TARGET_SSH,
	TARGET_EXEC,  // a command that runs the words appended to it
	TARGET_SHELL, // a command that takes one string for a shell
};

// All zeros is this machine.
struct target {
	enum target_kind kind;
	char *user, *host; // `user` may be NULL
	unsigned port;	   // 0 if not given
	char *command;
};

// How to log in. The strings are borrowed.
struct login_options {
	const char *ssh_config; // NULL for the user's own
	const struct str_vec *identities;
	bool unattended; // not even OpenSSH may ask for anything
};

MUST_USE struct err *target_parse(struct target *target, const char *text);
void target_deinit(struct target *target);

// For messages.
const char *target_name(const struct target *target);
