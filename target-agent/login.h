// What sudo takes from a process: its user, groups, environment, limits, umask, folder and
// descriptors. The agent that logged in sends them to the one that it started through sudo.
#pragma once

#include "sonde/err.h"

// On a connected rendezvous socket.
bool login_send(int socket_fd);

// In a process of root's: fetches them from `owner`'s rendezvous `name`, and takes them on, all but
// the real and effective ids. See owner.h.
MUST_USE struct err *login_adopt(uid_t owner, const char *name);
