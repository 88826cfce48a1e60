// Locks by number, among the processes that inherit one descriptor. A process that dies loses its
// own, and the threads of a process share them.
#pragma once

#include <sys/mman.h>

#include "sonde/io.h"

// -1 with errno set.
static inline int turns_open(void)
{
	return memfd_create("turns", MFD_CLOEXEC);
}

static inline bool turn_set(int fd, uint64_t number, short type, int how)
{
	struct flock lock = { .l_type = type, .l_start = (off_t)(number & INT64_MAX), .l_len = 1 };
	return fcntl(fd, how, &lock) == 0;
}

// False only if another process has it.
static inline bool turn_try(int fd, uint64_t number)
{
	return turn_set(fd, number, F_WRLCK, F_SETLK) || (errno != EAGAIN && errno != EACCES);
}

static inline void turn_await(int fd, uint64_t number)
{
	while (!turn_set(fd, number, F_WRLCK, F_SETLKW) && errno == EINTR)
		;
}

static inline void turn_end(int fd, uint64_t number)
{
	turn_set(fd, number, F_UNLCK, F_SETLK);
}
