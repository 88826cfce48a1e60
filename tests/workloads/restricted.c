// Runs a command on a kernel that seems to be another.
//   restricted container COMMAND...   refuses perf_event_open, as a container's filter does
//   restricted sealed COMMAND...      refuses ptrace as well
//   restricted 2.6.38 COMMAND...      knows only the calls and event attributes of that kernel
//   restricted 4.16 COMMAND...        lacks the request by which sonde knows a later one
// It is for x86-64.
#include <errno.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define LAST_OLD_CALL SYS_prlimit64
#define OLD_ATTR_BYTES 72
#define OLD_FLAG_BITS 19

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define WHEN(test, value, verdict) \
	BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, 1), BPF_STMT(BPF_RET | BPF_K, verdict)
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define FAIL(code) (SECCOMP_RET_ERRNO | (code))
#define INSTALL(filter, flags) \
	syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, \
		&(struct sock_fprog){ sizeof(filter) / sizeof(*(filter)), filter })

static int old_verdict(const struct seccomp_notif *call)
{
	union {
		struct perf_event_attr attr;
		uint64_t words[64];
		unsigned char bytes[512];
	} given = { 0 };
	struct iovec here = { &given, 8 };
	struct iovec there = { (void *)call->data.args[0], 8 };
	process_vm_readv((pid_t)call->pid, &here, 1, &there, 1, 0);
	here.iov_len = there.iov_len = given.attr.size < sizeof(given) ? given.attr.size : 0;
	if (process_vm_readv((pid_t)call->pid, &here, 1, &there, 1, 0) <= 0)
		return EFAULT;
	for (size_t i = OLD_ATTR_BYTES; i < sizeof(given); i++)
		if (given.bytes[i])
			return E2BIG;
	if (given.words[5] >> OLD_FLAG_BITS || given.attr.sample_type >= PERF_SAMPLE_RAW << 1 ||
	    given.attr.read_format >= PERF_FORMAT_GROUP << 1 || call->data.args[4] > 3)
		return EINVAL;
	return given.attr.type == PERF_TYPE_SOFTWARE &&
			       given.attr.config > PERF_COUNT_SW_EMULATION_FAULTS
		       ? ENOENT
		       : 0;
}

// Until no process has the filter any more.
static void answer(int listener)
{
	for (struct pollfd watch = { listener, POLLIN, 0 };
	     listener >= 0 && poll(&watch, 1, -1) > 0 && !(watch.revents & POLLHUP);) {
		struct seccomp_notif call = { 0 };
		if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
			continue;
		int code = old_verdict(&call);
		ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND,
		      &(struct seccomp_notif_resp){ call.id, 0, -code,
						    code ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE });
	}
}

static int become_old(void)
{
	struct sock_filter filter[] = {
		LOAD(nr),
		WHEN(BPF_JGT, LAST_OLD_CALL, FAIL(ENOSYS)),
		WHEN(BPF_JEQ, SYS_perf_event_open, SECCOMP_RET_USER_NOTIF),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 4),
		LOAD(args[0]),
		WHEN(BPF_JGT, 0x4205, FAIL(EIO)), // PTRACE_SEIZE and later
		ALLOW,
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_prctl, 0, 3),
		LOAD(args[0]),
		WHEN(BPF_JGT, PR_MCE_KILL_GET, FAIL(EINVAL)),
		ALLOW,
	};
	// The one that answers must be outside the filter, so it takes the descriptor from here.
	int ready[2];
	int listener = -1;
	pid_t self = getpid();
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ready) != 0)
		return -1;
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	if (fork() == 0) {
		if (read(ready[0], &listener, sizeof(listener)) == sizeof(listener))
			listener = (int)syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, self, 0),
						listener, 0);
		for (int fd = 0; fd < listener; fd++)
			close(fd);
		setsid();
		answer(listener);
		_exit(0);
	}
	close(ready[0]);
	listener = (int)INSTALL(filter, SECCOMP_FILTER_FLAG_NEW_LISTENER);
	if (write(ready[1], &listener, sizeof(listener)) < 0 || read(ready[1], &self, 1) != 0)
		return -1;
	return listener;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	struct sock_filter container[] = {
		LOAD(nr),
		WHEN(BPF_JEQ, SYS_perf_event_open, FAIL(EPERM)),
		WHEN(BPF_JEQ, SYS_process_vm_readv, FAIL(EPERM)),
		WHEN(BPF_JEQ, SYS_ptrace, *argv[1] == 's' ? FAIL(EPERM) : SECCOMP_RET_ALLOW),
		ALLOW,
	};
	struct sock_filter before_4_17[] = {
		LOAD(nr),      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 3),
		LOAD(args[1]), WHEN(BPF_JEQ, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, FAIL(ENOTTY)),
		ALLOW,
	};
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	if ((*argv[1] == '2'   ? become_old()
	     : *argv[1] == '4' ? INSTALL(before_4_17, 0)
			       : INSTALL(container, 0)) >= 0)
		execvp(argv[2], argv + 2);
	perror("restricted");
	return 1;
}
