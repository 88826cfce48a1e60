// Whether a short answer from a traced thread's descriptor is only a part, or all that it had.
#pragma once

#include <sys/types.h>

#include "sonde/base.h"

// As /dev/zero and /dev/urandom do at each read.
bool descriptor_fills_buffers(pid_t tid, int fd);

// Whether a socket carries bytes rather than messages. Linux before 3.7 does not say, so there all
// count as streams.
bool descriptor_is_stream(pid_t tid, int fd);
