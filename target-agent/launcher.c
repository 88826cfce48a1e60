#include "target-agent/launcher.h"

#include <sys/prctl.h>

#include "proto/keeping.h"
#include "proto/message.h"
#include "sonde/io.h"
#include "target-agent/exec_error.h"
#include "target-agent/owner.h"
#include "target-agent/shortage.h"

#define REPORT_MAX_BYTES (16 * KIB)

static struct signal_state signals_choose(const struct launcher_setup *setup)
{
	const Pb__Program *request = setup->request;
	struct signal_state state = setup->signals;
	if (request->has_ignored_signals)
		return (struct signal_state){ request->blocked_signals, request->ignored_signals };
	if (request->restore_sigint)
		state.ignored &= ~SIGNAL_BIT(SIGINT);
	return state;
}

// The controller's group is out of reach where sudo has made a session. It has no number if it
// began outside this pid namespace, and the child is then in it already.
static void group_join(const Pb__Program *request)
{
	if (!request->has_process_group ||
	    (request->process_group && setpgid(0, request->process_group) != 0))
		setsid();
}

// A rank's program starts only once its keeper knows of it.
static bool keeper_meet(int fd)
{
	char answer;
	return keeping_send(fd, &(struct tidings){ getpid() }, sizeof(struct tidings)) &&
	       keeping_receive(fd, &answer, 1);
}

// Returns only if it fails.
static struct err *program_become(const struct launcher_setup *setup)
{
	const Pb__Program *request = setup->request;
	struct str_vec argv = { 0 };
	for (size_t i = 0; i < request->n_argv; i++)
		VEC_PUSH(&argv, pb_to_text(request->argv[i]));
	if (request->whole_environment)
		clearenv();
	for (size_t i = 0; i < request->n_environment; i++)
		putenv(pb_to_text(request->environment[i]));
	SCOPED_FREE char *dir = pb_to_text(request->working_dir);
	if (request->has_working_dir && chdir(dir) != 0)
		return err_new(ERR_FAILED, "cannot enter %s: %s; check -app-working-dir", dir,
			       strerror(errno));
	char *const *words = str_vec_argv(&argv);
	const char *file = setup->uploaded_path ? setup->uploaded_path : words[0];
	execvp(file, words);
	return exec_error(file, errno, request->has_process_group);
}

// It has the agent's mask until the last moment, so a signal that comes meanwhile waits.
_Noreturn static void child_run(const struct launcher *launcher, const struct launcher_setup *setup)
{
	const Pb__Program *request = setup->request;
	struct signal_state signals = signals_choose(setup);
	for (int fd = 0; fd < 3; fd++)
		dup2(setup->stdio[fd], fd);
	setrlimit(RLIMIT_NOFILE, &setup->descriptor_limit);
	if (!owner_become())
		_exit(127);
	prctl(PR_SET_PTRACER, getppid()); // Yama then admits the agent's tracer
	char go;
	if (read(launcher->go_fd, &go, 1) != 1)
		_exit(127);
	signals_ignore_only(signals.ignored);
	group_join(request);
	if (request->keeper_fd && !keeper_meet(request->keeper_fd))
		_exit(127);
	signals_block_only(signals.blocked);
	const struct err *err = program_become(setup);
	io_write_all(launcher->report_fd, err->message,
		     MIN(strlen(err->message), REPORT_MAX_BYTES));
	_exit(127);
}

struct err *launcher_fork(struct launcher *launcher, const struct launcher_setup *setup)
{
	int go[2];
	int report[2];
	if (setup->request->keeper_fd)
		fcntl(setup->request->keeper_fd, F_SETFD, FD_CLOEXEC);
	if (pipe2(go, O_CLOEXEC) != 0 || pipe2(report, O_CLOEXEC) != 0)
		return shortage_of_descriptors(errno, "make a pipe");
	// Orphans then stay our descendants, so that they can be found and counted.
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	pid_t pid = fork();
	if (pid < 0)
		return shortage_of_processes(errno);
	bool is_child = pid == 0;
	*launcher = (struct launcher){ pid, go[!is_child], report[is_child] };
	close(go[is_child]);
	close(report[!is_child]);
	if (is_child)
		child_run(launcher, setup);
	return NULL;
}

struct err *launcher_release(struct launcher *launcher)
{
	SCOPED_BUF struct buf report = { 0 };
	io_write_all(launcher->go_fd, "", 1);
	fd_release(&launcher->go_fd);
	io_read_all(launcher->report_fd, &report, REPORT_MAX_BYTES);
	fd_release(&launcher->report_fd);
	return report.len ? err_new(ERR_FAILED, "%s", buf_text(&report)) : NULL;
}

void launcher_deinit(struct launcher *launcher)
{
	if (!launcher->pid)
		return;
	fd_release(&launcher->go_fd);
	fd_release(&launcher->report_fd);
}
