// What a traced thread's descriptor leads to, and so whether a short answer is all that it had.
#pragma once

#include <sys/stat.h>

#include "sonde/base.h"

// Stands for the file that the thread runs.
#define DESCRIPTOR_OF_PROGRAM INT32_MIN

// Its link in /proc. The caller frees it.
char *descriptor_path(pid_t tid, int fd);

// Gives the mode, owner, inode and devices, without asking the file system: its server may be a
// process that waits for this tracer.
bool descriptor_status(pid_t tid, int fd, struct stat *status);

// For S_ISREG() and its like; 0 if it is hidden.
mode_t descriptor_type(pid_t tid, int fd);

// As /dev/zero and /dev/urandom do at each read.
bool descriptor_fills_buffers(pid_t tid, int fd);

// Whether a socket carries bytes rather than messages. Linux before 3.7 does not say, so there the
// answer is `guess`.
bool descriptor_is_stream(pid_t tid, int fd, bool guess);
