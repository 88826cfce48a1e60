// Connects and logs in with libssh, and starts a command.
#pragma once

#include "host/base/console.h"
#include "host/transport/ssh_config.h"
#include "host/transport/ssh_library.h"

// One thread at a time may use these.
struct ssh_link {
	ssh_session session;
	ssh_channel channel;
};

// ERR_UNSUPPORTED means that OpenSSH may do what libssh could not.
MUST_USE struct err *ssh_login(struct ssh_link *link, const struct ssh_config *config,
			       const char *command, struct console *console);

void ssh_link_close(struct ssh_link *link);
