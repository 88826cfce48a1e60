#include "host/transport/command.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "sonde/clock.h"
#include "sonde/io.h"

#define CAPTURE_MAX_BYTES MIB

static struct err *spawn(struct str_vec *argv, const int stdio[3], bool dies_with_us, pid_t *pid)
{
	int report[2];
	char **words = str_vec_argv(argv);
	if (pipe2(report, O_CLOEXEC) != 0)
		return err_os(errno, "make a pipe");
	*pid = fork();
	if (*pid == 0) {
		for (int fd = 0; fd < 3; fd++)
			dup2(stdio[fd], fd);
		signal(SIGINT, SIG_IGN);
		if (dies_with_us)
			prctl(PR_SET_PDEATHSIG, SIGTERM);
		execvp(words[0], words);
		int code = errno;
		io_write_all(report[1], &code, sizeof(code));
		_exit(127);
	}
	int code = *pid < 0 ? errno : 0;
	close(report[1]);
	while (read(report[0], &code, sizeof(code)) < 0 && errno == EINTR)
		;
	close(report[0]);
	if (!code)
		return NULL;
	if (*pid > 0)
		waitpid(*pid, NULL, 0);
	*pid = 0;
	return err_os(code, "run %s", words[0]);
}

struct err *command_start(struct str_vec *argv, int io_fd, int error_fd, bool dies_with_us,
			  pid_t *pid)
{
	return spawn(argv, (int[]){ io_fd, io_fd, error_fd }, dies_with_us, pid);
}

void command_finish(pid_t pid, unsigned patience_ms, bool end_it)
{
	for (unsigned waited_ms = 0; waited_ms < patience_ms; waited_ms++) {
		if (waitpid(pid, NULL, WNOHANG) != 0)
			return;
		clock_sleep_ms(1);
	}
	if (end_it && kill(pid, SIGKILL) == 0)
		waitpid(pid, NULL, 0);
}

int command_capture(struct str_vec *argv, struct buf *output, struct buf *errors)
{
	SCOPED_FD int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
	SCOPED_FD int output_fd = memfd_create("stdout", MFD_CLOEXEC);
	SCOPED_FD int error_fd = memfd_create("stderr", MFD_CLOEXEC);
	pid_t pid = 0;
	int status = 0;
	SCOPED(err_release)
	struct err *err = spawn(argv, (int[]){ nothing, output_fd, error_fd }, true, &pid);
	if (err)
		return -1;
	while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
		;
	lseek(output_fd, 0, SEEK_SET);
	lseek(error_fd, 0, SEEK_SET);
	io_read_all(output_fd, output, CAPTURE_MAX_BYTES);
	io_read_all(error_fd, errors, CAPTURE_MAX_BYTES);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
