#include "target-agent/helper.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "sonde/io.h"
#include "target-agent/owner.h"
#include "target-agent/signals.h"

_Noreturn static void command_run(char *const *argv, int output_fd, int leash_fd)
{
	if (setsid() < 0 || !owner_become())
		_exit(127);
	// The pipe signals its reader when the last writer goes, and this makes that deadly.
	fcntl(leash_fd, F_SETOWN, -getpid());
	fcntl(leash_fd, F_SETSIG, SIGKILL);
	fcntl(leash_fd, F_SETFL, O_ASYNC);
	fcntl(leash_fd, F_SETFD, 0);
	dup2(leash_fd, STDIN_FILENO);
	dup2(output_fd, STDOUT_FILENO);
	dup2(output_fd, STDERR_FILENO);
	signals_unblock();
	signal(SIGPIPE, SIG_DFL);
	execv(argv[0], argv);
	const char *reason = strerror(errno);
	io_write_all(STDOUT_FILENO, reason, strlen(reason));
	_exit(127);
}

void helper_start(struct helper *helper, char *const *argv)
{
	int output[2] = { -1, -1 };
	int leash[2] = { -1, -1 };
	int adopts = 0;
	prctl(PR_GET_CHILD_SUBREAPER, &adopts);
	prctl(PR_SET_CHILD_SUBREAPER, 0);
	pid_t parent = pipe2(output, O_CLOEXEC) == 0 && pipe2(leash, O_CLOEXEC) == 0 ? fork() : -1;
	if (parent == 0) {
		if (fork() == 0)
			command_run(argv, output[1], leash[0]);
		_exit(0);
	}
	if (parent > 0)
		waitpid(parent, NULL, 0);
	prctl(PR_SET_CHILD_SUBREAPER, adopts);
	fd_release(&output[1]);
	fd_release(&leash[0]);
	io_set_nonblocking(output[0]);
	*helper = (struct helper){ output[0], leash[1] };
}

void helper_stop(struct helper *helper)
{
	fd_release(&helper->leash_fd);
	fd_release(&helper->output_fd);
}
