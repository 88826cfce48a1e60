// What passes between a rank's keeper, which is the process that the launcher started, and the
// agent that launches the rank's program. Both run on one machine, and share a SOCK_SEQPACKET
// socket.
#pragma once

#include <errno.h>
#include <sys/socket.h>

#include "sonde/base.h"

// The agent's messages. The keeper answers the first, from the program itself, with one byte. If it
// hangs up instead, the program must not start.
struct tidings {
	int32_t pid;
	int32_t ended, status; // as wait() gives it
	int32_t cut_short;     // the end of the collection ended it
};

static inline bool keeping_send(int fd, const void *message, size_t bytes)
{
	return send(fd, message, bytes, MSG_NOSIGNAL) == (ssize_t)bytes;
}

static inline bool keeping_receive(int fd, void *message, size_t bytes)
{
	ssize_t got;
	while ((got = recv(fd, message, bytes, 0)) < 0 && errno == EINTR)
		;
	return got == (ssize_t)bytes;
}
