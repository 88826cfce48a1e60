// A thread that moves bytes between a libssh channel and a socket, so that everything above sees a
// plain descriptor whatever the transport is.
#pragma once

#include "host/transport/ssh_login.h"

struct ssh_pump;

// Takes over the link and `fd`. The channel's stderr goes to `error_fd`.
MUST_USE struct err *ssh_pump_start(struct ssh_pump **out, struct ssh_link link, int fd,
				    int error_fd);

// Close the other end of the socket first. Waits for the far side to leave, and destroys the pump.
void ssh_pump_join(struct ssh_pump *pump, unsigned patience_ms);
