#include "target-agent/sudo.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>

#include "proto/link.h"
#include "proto/rendezvous.h"
#include "sonde/clock.h"
#include "sonde/err.h"
#include "sonde/io.h"
#include "target-agent/login.h"

// A directory or name server that is down holds sudo up; the host waits for longer than this.
#define ANSWER_LIMIT_S 20
#define STEP_MS 20
#define COMPLAINT_MAX_BYTES 1000

struct sudo {
	pid_t pid;
	int listen_fd, error_fd;
	struct buf complaint;
};

_Noreturn static void sudo_exec(char *const *argv, const char *name)
{
	struct str_vec words = { 0 };
	str_vec_split(&words, "sudo -n --", " ");
	while (*argv)
		str_vec_add(&words, *argv++);
	str_vec_add(&words, "for");
	VEC_PUSH(&words, str_format("%u", (unsigned)geteuid()));
	str_vec_add(&words, name);
	setenv("LC_ALL", "C", 1); // the host reads what it says
	execvp("sudo", str_vec_argv(&words));
	dprintf(STDERR_FILENO, "%s", errno == ENOENT ? LINK_SUDO_ABSENT : strerror(errno));
	_exit(127);
}

static struct err *sudo_start(struct sudo *sudo, char *const *argv)
{
	int errors[2];
	SCOPED_FREE char *name = str_format("%d-%" PRIx64, (int)getpid(), clock_now_ns());
	sudo->listen_fd = rendezvous_listen(RENDEZVOUS_LOGIN, name);
	if (sudo->listen_fd < 0 || pipe2(errors, O_CLOEXEC) != 0)
		return err_os(errno, "listen for the privileged agent");
	sudo->error_fd = errors[0];
	SCOPED_FD int far_fd = errors[1];
	io_set_nonblocking(sudo->error_fd);
	signal(SIGCHLD, SIG_DFL);
	sudo->pid = fork();
	if (sudo->pid == 0) {
		dup2(far_fd, STDERR_FILENO);
		sudo_exec(argv, name);
	}
	return sudo->pid < 0 ? err_os(errno, "start a process") : NULL;
}

static struct err *refusal(struct sudo *sudo)
{
	SCOPED(str_vec_deinit) struct str_vec lines = { 0 };
	SCOPED_BUF struct buf joined = { 0 };
	io_read_all(sudo->error_fd, &sudo->complaint, COMPLAINT_MAX_BYTES);
	str_vec_split(&lines, buf_text(&sudo->complaint), "\r\n");
	VEC_EACH(line, &lines)
		buf_format(&joined, "%s%s", joined.len ? ", " : "",
			   *line + (str_starts(*line, "sudo: ") ? strlen("sudo: ") : 0));
	return err_new(ERR_FAILED, "%s", joined.len ? buf_text(&joined) : "it gave no reason");
}

static struct err *login_hand_over(struct sudo *sudo)
{
	uint64_t limit_ns = clock_now_ns() + ANSWER_LIMIT_S * NS_PER_S;
	while (clock_now_ns() < limit_ns) {
		poll(&(struct pollfd){ .fd = sudo->listen_fd, .events = POLLIN }, 1, STEP_MS);
		SCOPED_FD int fd = rendezvous_accept(sudo->listen_fd);
		if (fd >= 0)
			return login_send(fd) ? NULL
					      : err_os(errno, "pass on the login's settings");
		if (waitpid(sudo->pid, NULL, WNOHANG) != 0)
			return refusal(sudo);
	}
	kill(sudo->pid, SIGKILL);
	return err_new(ERR_FAILED, LINK_SUDO_SILENT " for %d s", ANSWER_LIMIT_S);
}

void sudo_run(char *const *argv)
{
	struct sudo sudo = { .listen_fd = -1, .error_fd = -1 };
	SCOPED(err_release) struct err *err = sudo_start(&sudo, argv);
	signal(SIGPIPE, SIG_IGN); // only now, or the program would inherit that
	if (!err)
		err = login_hand_over(&sudo);
	fd_release(&sudo.listen_fd);
	buf_deinit(&sudo.complaint);
	if (err)
		dprintf(STDOUT_FILENO, "\n" LINK_SUDO_REFUSED "%s\n", err->message);
	else
		waitpid(sudo.pid, NULL, 0);
	fd_release(&sudo.error_fd);
}
