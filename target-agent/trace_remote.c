#include "target-agent/trace_remote.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>

#include "target-agent/trace_request.h"

// Signals are passed on. A stop by job control takes hold again at an interrupt, or on detaching.
static bool call_stop_await(pid_t tid)
{
	for (int status, passed = 0;; passed = status >> 16 ? 0 : WSTOPSIG(status)) {
		trace_request(PTRACE_SYSCALL, (uint32_t)tid, (uintptr_t)passed);
		if (waitpid(tid, &status, __WALL) != tid || !WIFSTOPPED(status))
			return false;
		if (WSTOPSIG(status) == TRACE_CALL_SIGNAL)
			return true;
	}
}

void remote_begin(struct remote *remote)
{
	trace_call_cancel(&remote->own, remote->tid);
	call_stop_await(remote->tid);
}

bool remote_enter(const struct remote *remote, const struct system_call *call)
{
	struct trace_registers registers = remote->own;
	trace_call_set(&registers, call);
	trace_registers_write(&registers, remote->tid);
	if (!call_stop_await(remote->tid))
		return false;
	trace_call_enter(remote->tid);
	return true;
}

int64_t remote_call(const struct remote *remote, const struct system_call *call)
{
	struct trace_registers registers;
	return remote_enter(remote, call) && call_stop_await(remote->tid) &&
			       trace_registers_read(&registers, remote->tid)
		       ? trace_result(&registers)
		       : -ESRCH;
}

void remote_end(struct remote *remote)
{
	trace_call_rewind(&remote->own);
	trace_registers_write(&remote->own, remote->tid);
}

bool remote_write(const struct remote *remote, uint64_t address, const void *bytes, size_t len)
{
	SCOPED_FREE char *path = str_format("/proc/%d/mem", remote->tid);
	SCOPED_FD int fd = open(path, O_WRONLY | O_CLOEXEC);
	return fd >= 0 && pwrite(fd, bytes, len, (off_t)address) == (ssize_t)len;
}
