// ptrace itself, by the system call, since old C libraries lack some of its names.
#pragma once

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "sonde/base.h"

#define TRACE_SEIZE 0x4206
#define TRACE_INTERRUPT 0x4207
#define TRACE_LISTEN 0x4208
#define TRACE_EVENT_STOP 128
#define TRACE_CALL_SIGNAL (SIGTRAP | 0x80) // that of a system-call stop

static inline bool trace_request(int verb, uint32_t tid, uintptr_t data)
{
	return syscall(SYS_ptrace, (long)verb, (long)tid, 0L, data) == 0;
}
