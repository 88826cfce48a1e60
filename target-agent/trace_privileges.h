// The kernel withholds the privileges of a set-user-id or set-group-id file, and its capabilities,
// from a process whose tracer may not trace every process.
#pragma once

#include "sonde/base.h"

enum privileges {
	PRIVILEGES_AS_UNTRACED,
	PRIVILEGES_WITHHELD,
	PRIVILEGES_HIDDEN, // the process is closed to the tracer, as after an unreadable file's
			   // exec
};

// For a process that has made no system call since its exec.
enum privileges privileges_check(uint32_t pid);

// Whether the kernel refuses the tracer that thread's memory and descriptors.
bool thread_is_closed(uint32_t tid);
