// What passes between a rank's keeper, which is the process that the launcher started, and the
// agent that launches the rank's program. Both run on one machine, and share a SOCK_SEQPACKET
// socket.
#pragma once

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "sonde/base.h"

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))
#define SIGNAL_LAST 64

// The keeper's first message: what the program would have had from the launcher.
struct heritage {
	uint64_t blocked, ignored; // signals
	int64_t group;		   // 0 where the process group has no number in this namespace
};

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

// These two go past the C library: musl would not touch signal 34, which is glibc's SIGRTMIN.
static inline void signals_block_only(uint64_t blocked)
{
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof(blocked));
}

// All others get their default action.
static inline void signals_ignore_only(uint64_t ignored)
{
	for (int number = 1; number <= SIGNAL_LAST; number++) {
		uintptr_t action[5] = { (uintptr_t)(ignored & SIGNAL_BIT(number) ? SIG_IGN
										 : SIG_DFL) };
		syscall(SYS_rt_sigaction, number, action, NULL, sizeof(ignored));
	}
}

// Whether it is ignored. The C library would not tell of its own two, which posix_spawn() leaves
// so.
static inline bool signal_is_set_aside(int number)
{
	uintptr_t action[5] = { 0 };
	return syscall(SYS_rt_sigaction, number, NULL, action, sizeof(uint64_t)) == 0 &&
	       action[0] == (uintptr_t)SIG_IGN;
}
