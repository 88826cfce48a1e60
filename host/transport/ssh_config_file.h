// Reads ssh_config files on a host that has no OpenSSH to ask. libssh's reader will not say what it
// found for most settings, StrictHostKeyChecking among them.
#pragma once

#include "sonde/buf.h"
#include "sonde/err.h"

// Set `alias`, and zero the rest.
struct ssh_settings {
	const char *alias;
	struct str_vec keys; // that have a value: the first one given wins
	struct buf text;     // as `ssh -G` prints it
	char *host_name;
	unsigned files_read;
};

void ssh_settings_deinit(struct ssh_settings *settings);

// `key` is in lower case.
void ssh_settings_add(struct ssh_settings *settings, const char *key, const char *value);

// Follows Host, Include, and Match by host. A missing file is empty. Relative includes are under
// `include_dir`; with NULL, none is followed.
MUST_USE struct err *ssh_settings_read(struct ssh_settings *settings, const char *path,
				       const char *include_dir);
MUST_USE struct err *ssh_settings_parse(struct ssh_settings *settings, char *text,
					const char *include_dir);
