// The registers of a thread that ptrace has stopped, whatever its architecture.
#pragma once

#include <sys/types.h>

#include "sonde/base.h"

#define CALL_ARGUMENTS 6

// Whether the kernel tells a return from a system call from a return from a signal handler.
#if defined(__x86_64__) || defined(__i386__)
#define TRACE_KNOWS_CALLS 1
#else
#define TRACE_KNOWS_CALLS 0
#endif

// The system calls that must be told apart when a stop cuts one short.
enum call_kind {
	CALL_OTHER,
	CALL_READ,
	CALL_WRITE,
	CALL_WRITEV,
	CALL_CLOSE,
	CALL_SENDTO,
	CALL_SENDMSG,
	CALL_RECVFROM,
	CALL_GETRANDOM,
	CALL_EPOLL_WAIT,
	CALL_EPOLL_PWAIT,
	CALL_KIND_COUNT,
};

struct system_call {
	enum call_kind kind;
	uint64_t number; // counts only for CALL_OTHER
	uint64_t arguments[CALL_ARGUMENTS];
};

struct trace_registers {
	const struct trace_abi *abi;
	unsigned word_bytes;
	size_t bytes;
	union {
		uint64_t wide[64];
		uint32_t narrow[128];
	};
};

bool trace_registers_read(struct trace_registers *registers, pid_t tid);
bool trace_registers_write(const struct trace_registers *registers, pid_t tid);

// By perf_event_open's number.
uint64_t trace_register(const struct trace_registers *registers, unsigned number);
uint64_t trace_pc(const struct trace_registers *registers);

// What a system call returned, with an error as a negative number.
int64_t trace_result(const struct trace_registers *registers);
void trace_result_set(struct trace_registers *registers, int64_t result);

// The system call that the thread is returning from; false if it was stopped elsewhere.
bool trace_call_read(const struct trace_registers *registers, pid_t tid, struct system_call *call);

// Moves a thread that is returning from a system call back, so that it makes `call` there.
void trace_call_set(struct trace_registers *registers, const struct system_call *call);

// At the stop on entry to that call.
void trace_call_enter(pid_t tid);
