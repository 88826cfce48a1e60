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

// The system calls that the tracer tells apart, or has a thread make: each with its name, and its
// numbers on i386 and on Arm, whose programs a 64-bit agent traces too.
#define CALL_KINDS(X) \
	X(READ, read, 3, 3) \
	X(READV, readv, 145, 145) \
	X(PREAD, pread64, 180, 180) \
	X(PREADV, preadv, 333, 361) \
	X(PREADV2, preadv2, 378, 392) \
	X(WRITE, write, 4, 4) \
	X(WRITEV, writev, 146, 146) \
	X(PWRITEV2, pwritev2, 379, 393) \
	X(CLOSE, close, 6, 6) \
	X(SENDTO, sendto, 369, 290) \
	X(SENDMSG, sendmsg, 370, 296) \
	X(SENDMMSG, sendmmsg, 345, 374) \
	X(RECVFROM, recvfrom, 371, 292) \
	X(RECVMSG, recvmsg, 372, 297) \
	X(RECVMMSG, recvmmsg, 337, 365) \
	X(RECVMMSG_TIME64, recvmmsg_time64, 417, 417) \
	X(SENDFILE, sendfile, 187, 187) \
	X(SENDFILE64, sendfile64, 239, 239) \
	X(SPLICE, splice, 313, 340) \
	X(COPY_FILE_RANGE, copy_file_range, 377, 391) \
	X(GETRANDOM, getrandom, 355, 384) \
	X(EPOLL_WAIT, epoll_wait, 256, 252) \
	X(EPOLL_PWAIT, epoll_pwait, 319, 346) \
	X(GETPID, getpid, 20, 20) \
	X(PRCTL, prctl, 172, 172) \
	X(OPENAT, openat, 295, 322) \
	X(DUP3, dup3, 330, 358) \
	X(EXECVE, execve, 11, 11) \
	X(EXECVEAT, execveat, 358, 387)

#define CALL_KIND(kind, name, on_i386, on_arm) CALL_##kind,
enum call_kind {
	CALL_OTHER,
	CALL_KINDS(CALL_KIND) CALL_KIND_COUNT,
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

// At the stop on entry to a call, with the registers of that stop: the thread makes a call that
// does nothing instead. With trace_call_rewind(), those registers then make the first one after
// all.
void trace_call_cancel(struct trace_registers *registers, pid_t tid);
void trace_call_rewind(struct trace_registers *registers);
