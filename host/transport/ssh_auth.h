// Proves who the user is: key files, ssh-agent, encrypted keys, then passwords.
#pragma once

#include <libssh/libssh.h>

#include "host/base/console.h"
#include "host/transport/ssh_config.h"

// ERR_UNSUPPORTED means that OpenSSH may yet get in.
MUST_USE struct err *ssh_authenticate(ssh_session session, const struct ssh_config *config,
				      bool may_send_password, struct console *console);
