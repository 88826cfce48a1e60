#include "target-agent/program.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "proto/keeping.h"
#include "proto/message.h"
#include "sonde/clock.h"
#include "sonde/io.h"
#include "target-agent/exec_error.h"
#include "target-agent/owner.h"
#include "target-agent/procfs.h"
#include "target-agent/shortage.h"
#include "target-agent/signals.h"

#define REPORT_MAX_BYTES (16 * KIB)

static void signals_restore(void)
{
	signals_unblock();
	// The transport and the agent ignore these.
	signal(SIGINT, SIG_DFL);
	signal(SIGQUIT, SIG_DFL);
	signal(SIGPIPE, SIG_DFL);
	signal(SIGXFSZ, SIG_DFL);
}

// Makes this child what the launcher would have started, once the keeper knows of it.
static bool keeper_meet(int fd)
{
	struct heritage heritage;
	char answer;
	if (!keeping_receive(fd, &heritage, sizeof(heritage)))
		return false;
	signals_block_only(UINT64_MAX);
	signals_ignore_only(heritage.ignored);
	if (heritage.group)
		setpgid(0, (pid_t)heritage.group);
	if (!keeping_send(fd, &(struct tidings){ getpid() }, sizeof(struct tidings)) ||
	    !keeping_receive(fd, &answer, 1))
		return false;
	signals_block_only(heritage.blocked);
	return true;
}

static void environment_set(const Pb__Program *request)
{
	if (request->whole_environment)
		clearenv();
	for (size_t i = 0; i < request->n_environment; i++)
		putenv(pb_to_text(request->environment[i]));
}

// Returns only if it fails.
static struct err *program_become(const struct program *program, char *const *argv)
{
	if (program->working_dir && chdir(program->working_dir) != 0)
		return err_new(ERR_FAILED, "cannot enter %s: %s; check -app-working-dir",
			       program->working_dir, strerror(errno));
	execvp(program->file, argv);
	return exec_error(program->file, errno, !program->own_group);
}

// The agent has no other thread yet, so the child may allocate.
_Noreturn static void child_run(const struct program *program, const Pb__Program *request,
				const int stdio[3], const struct rlimit *descriptor_limit)
{
	struct str_vec argv = { 0 };
	for (size_t i = 0; i < request->n_argv; i++)
		VEC_PUSH(&argv, pb_to_text(request->argv[i]));
	environment_set(request);
	if (program->own_group)
		setsid();
	for (int fd = 0; fd < 3; fd++)
		dup2(stdio[fd], fd);
	setrlimit(RLIMIT_NOFILE, descriptor_limit);
	if (!owner_become())
		_exit(127);
	prctl(PR_SET_PTRACER, getppid()); // Yama then admits the agent's tracer
	if (!program->keeper_fd) {
		prctl(PR_SET_PDEATHSIG, SIGKILL); // or a killed agent would leave it running
		signals_restore();
	}

	char go;
	if (read(program->go_fd, &go, 1) != 1 ||
	    (program->keeper_fd && !keeper_meet(program->keeper_fd)))
		_exit(127);
	const struct err *err = program_become(program, str_vec_argv(&argv));
	io_write_all(program->report_fd, err->message, MIN(strlen(err->message), REPORT_MAX_BYTES));
	_exit(127);
}

struct err *program_fork(struct program *program, const Pb__Program *request,
			 const char *uploaded_path, const int stdio[3], bool own_group,
			 const struct rlimit *descriptor_limit)
{
	int go[2];
	int report[2];
	*program = (struct program){
		.own_group = own_group,
		.go_fd = -1,
		.report_fd = -1,
		.file = uploaded_path ? str_dup(uploaded_path) : pb_to_text(request->argv[0]),
		.working_dir = request->has_working_dir ? pb_to_text(request->working_dir) : NULL,
		.keeper_fd = request->keeper_fd,
	};
	if (program->keeper_fd) {
		fcntl(program->keeper_fd, F_SETFD, FD_CLOEXEC);
		signals_leave_to_program();
	}
	if (pipe2(go, O_CLOEXEC) != 0 || pipe2(report, O_CLOEXEC) != 0)
		return shortage_of_descriptors(errno, "make a pipe");
	// Orphans then stay our descendants, so that they can be found, counted and ended.
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	pid_t pid = fork();
	int reason = errno;
	bool is_child = pid == 0;
	program->go_fd = go[!is_child];
	program->report_fd = report[is_child];
	close(go[is_child]);
	close(report[!is_child]);
	if (is_child)
		child_run(program, request, stdio, descriptor_limit);
	if (pid < 0)
		return shortage_of_processes(reason);
	program->pid = pid;
	return NULL;
}

struct err *program_release(struct program *program)
{
	SCOPED_BUF struct buf report = { 0 };
	io_write_all(program->go_fd, "", 1);
	fd_release(&program->go_fd);
	io_read_all(program->report_fd, &report, REPORT_MAX_BYTES);
	fd_release(&program->report_fd);
	return report.len ? err_new(ERR_FAILED, "%s", buf_text(&report)) : NULL;
}

bool program_has_ended(const struct program *program)
{
	siginfo_t info = { 0 };
	while (!program->exited && waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
	       info.si_pid && info.si_pid != program->pid) {
		waitpid(info.si_pid, NULL, 0); // an orphan that became ours
		info.si_pid = 0;
	}
	return program->exited || info.si_pid == program->pid;
}

// The keeper hears of the end before the reaping, so that the status cannot die with the agent.
static void program_note_end(struct program *program, const siginfo_t *info)
{
	program->exited = true;
	program->status = info->si_code == CLD_EXITED ? info->si_status << 8 : info->si_status;
	struct tidings tidings = { program->pid, true, program->status, program->signalled };
	if (program->keeper_fd)
		keeping_send(program->keeper_fd, &tidings, sizeof(tidings));
}

bool program_reap(struct program *program)
{
	for (;;) {
		siginfo_t info = { 0 };
		if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) != 0)
			return true;
		if (!info.si_pid)
			return false;
		if (info.si_pid == program->pid)
			program_note_end(program, &info);
		waitpid(info.si_pid, NULL, 0);
	}
}

// The other ranks depend on it, so only the user's wish ends it.
bool program_is_spared(const struct program *program, Pb__StopReason reason)
{
	return program->keeper_fd && reason != PB__STOP_REASON__STOP_DURATION &&
	       reason != PB__STOP_REASON__STOP_REQUESTED;
}

void program_signal(struct program *program, int signal)
{
	struct u32_vec pids = { 0 };
	uint64_t system_ns = 0;
	program->signalled = true;
	procfs_descendants((uint32_t)getpid(), &pids, &system_ns);
	if (!pids.len && !program->exited && program->pid > 0) // no /proc
		kill(program->own_group ? -program->pid : program->pid, signal);
	VEC_EACH(pid, &pids)
		kill((pid_t)*pid, signal);
	VEC_FREE(&pids);
}

size_t program_census(struct program *program, uint64_t *system_ns)
{
	struct u32_vec pids = { 0 };
	struct rusage reaped;
	*system_ns = 0;
	if (!program_reap(program))
		procfs_descendants((uint32_t)getpid(), &pids, system_ns);
	getrusage(RUSAGE_CHILDREN, &reaped);
	*system_ns += timeval_ns(reaped.ru_stime);
	free(pids.at);
	return pids.len;
}

void program_deinit(struct program *program)
{
	if (!program->file)
		return;
	fd_release(&program->go_fd);
	fd_release(&program->report_fd);
	free(program->file);
	free(program->working_dir);
	*program = (struct program){ 0 };
}
