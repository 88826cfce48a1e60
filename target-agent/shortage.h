// The errors for what the kernel would not give the agent, from the errno.
#pragma once

#include "sonde/err.h"

MUST_USE struct err *shortage_of_processes(int reason);
MUST_USE struct err *shortage_of_threads(int reason);

// "cannot WHAT", for a pipe, a socket or the like.
MUST_USE struct err *shortage_of_descriptors(int reason, const char *what);

// The same for an event that samples, of a kind that opened when the agent tried it on itself.
MUST_USE struct err *shortage_of_events(int reason, const char *what);

// The remedy where the kernel wants more privilege, which root in a container lacks too.
const char *shortage_privilege_remedy(void);
