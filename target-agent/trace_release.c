#include "target-agent/trace_release.h"

#include <sys/fsuid.h>
#include <sys/prctl.h>

#include "target-agent/procfs.h"
#include "target-agent/trace_privileges.h"
#include "target-agent/trace_request.h"

// In a container root may lack CAP_SYS_PTRACE, and /proc then opens another user's process only to
// that user. Gives what ids_return() needs.
static bool ids_borrow(uint32_t pid)
{
	if (geteuid() || !thread_is_closed(pid))
		return false;
	setfsgid((gid_t)procfs_status_number(pid, "Gid:"));
	setfsuid((uid_t)procfs_status_number(pid, "Uid:"));
	return true;
}

static void ids_return(const bool *borrowed)
{
	if (!*borrowed)
		return;
	setfsuid(geteuid());
	setfsgid(getegid());
}

#define SCOPED_IDS_OF(pid) \
	SCOPED(ids_return) __attribute__((unused)) bool borrowed_ = ids_borrow((uint32_t)(pid))

void release_deinit(struct release *release)
{
	buf_deinit(&release->stack.bytes);
	*release = (struct release){ 0 };
}

// The stack is read before any code of the program can change it.
void release_begin(struct release *release, pid_t pid)
{
	SCOPED_IDS_OF(pid);
	struct trace_registers registers;
	release_deinit(release);
	if (privileges_check((uint32_t)pid) == PRIVILEGES_AS_UNTRACED ||
	    !trace_registers_read(&registers, pid))
		return;
	release->pending = true;
	release->entry_pc = trace_pc(&registers);
	initial_stack_read(&release->stack, (uint32_t)pid, registers.word_bytes);
}

// A process that is detached cannot be told what to do if the exec fails. So it is rehearsed, and
// the process is let go the second time round.
static bool exec_repeat(struct release *release, const struct remote *remote)
{
	struct system_call call;
	int lent_fd = -1;
	if (!release->stack.bytes.len)
		initial_stack_read(&release->stack, (uint32_t)remote->tid, remote->own.word_bytes);
	if (exec_prepare(remote, &release->stack, &call, &lent_fd) &&
	    (release->rehearsed ? remote_enter(remote, &call) : remote_call(remote, &call) >= 0))
		return true;
	if (lent_fd >= 0)
		REMOTE_CALL(remote, CALL_CLOSE, (uint64_t)lent_fd);
	return false;
}

enum release_outcome release_step(struct release *release, pid_t pid)
{
	struct remote remote = { pid };
	// The exec itself returns to the program's entry.
	if (!trace_registers_read(&remote.own, pid) || trace_pc(&remote.own) == release->entry_pc)
		return RELEASE_KEPT;
	SCOPED_IDS_OF(pid);
	remote_begin(&remote);
	bool opened = thread_is_closed((uint32_t)pid) &&
		      REMOTE_CALL(&remote, CALL_PRCTL, PR_GET_DUMPABLE) != 1 &&
		      REMOTE_CALL(&remote, CALL_PRCTL, PR_SET_DUMPABLE, 1) == 0;
	bool withheld = privileges_check((uint32_t)pid) == PRIVILEGES_WITHHELD;
	if (!withheld || !exec_repeat(release, &remote)) {
		if (opened)
			REMOTE_CALL(&remote, CALL_PRCTL, PR_SET_DUMPABLE, 0);
		remote_end(&remote);
		release_deinit(release);
		return withheld ? RELEASE_FAILED : RELEASE_KEPT;
	}
	if (release->rehearsed) {
		trace_request(PTRACE_DETACH, (uint32_t)pid, 0);
		return RELEASE_DONE;
	}
	release_begin(release, pid);
	release->rehearsed = true;
	return RELEASE_KEPT;
}
