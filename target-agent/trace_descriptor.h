// Whether a short answer from a traced thread's descriptor is only a part, or all that it had.
#pragma once

#include <sys/types.h>

#include "sonde/base.h"

// For S_ISREG() and its like; 0 if it is hidden.
mode_t descriptor_type(pid_t tid, int fd);

// As /dev/zero and /dev/urandom do at each read.
bool descriptor_fills_buffers(pid_t tid, int fd);

// Whether a socket carries bytes rather than messages. Linux before 3.7 does not say, so there the
// answer is `guess`.
bool descriptor_is_stream(pid_t tid, int fd, bool guess);
