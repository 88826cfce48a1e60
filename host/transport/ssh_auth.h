// Proves who the user is: key files, ssh-agent, encrypted keys, then passwords.
#pragma once

#include "host/base/console.h"
#include "host/transport/ssh_config.h"
#include "host/transport/ssh_library.h"

// ERR_UNSUPPORTED means that OpenSSH may yet get in.
MUST_USE struct err *ssh_authenticate(ssh_session session, const struct ssh_config *config,
				      bool may_send_password, struct console *console);
