#include "target-agent/shortage.h"

static struct err *task_refusal(int reason, const char *kind)
{
	return err_new(ERR_FAILED, "cannot start a %s: %s; free some memory, or raise 'ulimit -u'",
		       kind, strerror(reason));
}

struct err *shortage_of_processes(int reason)
{
	return task_refusal(reason, "process");
}

struct err *shortage_of_threads(int reason)
{
	return task_refusal(reason, "thread");
}

// The agent has raised its own limit as far as it may.
static struct err *refusal(int reason, const char *what, const char *other_remedy)
{
	return err_new(ERR_FAILED, "cannot %s: %s; %s", what, strerror(reason),
		       reason == EMFILE	  ? "raise 'ulimit -Hn' on the target"
		       : reason == ENFILE ? "raise fs.file-max on the target"
		       : reason == ENOMEM ? "free some memory on the target"
					  : other_remedy);
}

struct err *shortage_of_descriptors(int reason, const char *what)
{
	return refusal(reason, what, "see whether a security policy on the target forbids it");
}

struct err *shortage_of_events(int reason, const char *what)
{
	return refusal(
		reason, what,
		reason == EACCES || reason == EPERM
			? shortage_privilege_remedy()
			: "end the target's other profilers, or try another -knob sampling-mode");
}

const char *shortage_privilege_remedy(void)
{
	return geteuid() ? "add -sudo, or log in as root"
			 : "for a container, add '--cap-add PERFMON --cap-add SYS_PTRACE'";
}
