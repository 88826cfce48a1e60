#include "host/cli/shield.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <termios.h>

#include "sonde/io.h"
#include "sonde/signal_state.h"

#define TYPED \
	(SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGQUIT) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGWINCH))
#define ACCESS (SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))

static int tty_open(void)
{
	return open("/dev/tty", O_RDWR | O_CLOEXEC | O_NONBLOCK);
}

_Noreturn static void report(uint64_t wanted, int report_fd, pid_t parent)
{
	sigset_t all;
	sigfillset(&all);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	dup2(report_fd, STDIN_FILENO);
	closefrom(STDOUT_FILENO);
	while (getppid() == parent) {
		siginfo_t info;
		if (sigwaitinfo(&all, &info) > 0 && info.si_code == SI_KERNEL &&
		    wanted & SIGNAL_BIT(info.si_signo))
			(void)!write(STDIN_FILENO, &(char){ (char)info.si_signo }, 1);
	}
	_exit(0);
}

// Its own child stays in the job's group. That also keeps the group from being orphaned, whose
// members would get EIO from the terminal.
_Noreturn static void shield_run(int tty_fd, int report_fd, pid_t parent)
{
	pid_t self = getpid();
	prctl(PR_SET_NAME, "signal-shield");
	pid_t child = fork();
	if (child == 0)
		report(ACCESS, report_fd, self);
	if (child > 0 && setpgid(0, 0) == 0)
		tcsetpgrp(tty_fd, self);
	report(TYPED, report_fd, parent);
}

static pid_t shield_fork(int tty_fd, int report_fd)
{
	int ready[2];
	sigset_t all;
	sigset_t before;
	pid_t self = getpid();
	if (pipe2(ready, O_CLOEXEC) != 0)
		return -1;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pid_t pid = fork();
	if (pid == 0)
		shield_run(tty_fd, report_fd, self);
	close(ready[1]);
	(void)!read(ready[0], &(char){ 0 }, 1);
	close(ready[0]);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return pid;
}

// In a script's group, SIGTTIN would stop the script too, and its shell would take the terminal.
bool shield_raise(struct shield *shield, int report_fd)
{
	const struct sigaction ignore = { .sa_handler = SIG_IGN };
	struct termios mode;
	SCOPED_FD int fd = tty_open();
	if (fd < 0 || tcgetpgrp(fd) != getpid() || tcgetattr(fd, &mode) != 0 ||
	    !(mode.c_lflag & ICANON))
		return false;
	pid_t pid = shield_fork(fd, report_fd);
	if (pid < 0)
		return false;
	*shield = (struct shield){ pid, fd_take(&fd) };
	sigaction(SIGTTIN, &ignore, &shield->saved[0]);
	sigaction(SIGTTOU, &ignore, &shield->saved[1]);
	return tcgetpgrp(shield->tty_fd) == pid;
}

static void lower(struct shield *shield, bool continues)
{
	if (shield->pid && tcgetpgrp(shield->tty_fd) == shield->pid)
		tcsetpgrp(shield->tty_fd, getpgrp());
	if (continues)
		kill(0, SIGCONT);
	if (!shield->pid)
		return;
	kill(shield->pid, SIGKILL);
	while (waitpid(shield->pid, NULL, 0) < 0 && errno == EINTR)
		;
	sigaction(SIGTTIN, &shield->saved[0], NULL);
	sigaction(SIGTTOU, &shield->saved[1], NULL);
	close(shield->tty_fd);
	*shield = (struct shield){ 0 };
}

void shield_lower(struct shield *shield)
{
	lower(shield, false);
}

void shield_pass(struct shield *shield, int number)
{
	bool wants_terminal = ACCESS & SIGNAL_BIT(number);
	if (number != SIGWINCH)
		lower(shield, wants_terminal);
	if (!wants_terminal)
		kill(0, number);
}

void shield_from_hangup(pid_t stand_in)
{
	if (!stand_in || getsid(0) != getpid())
		return;
	SCOPED_FD int fd = tty_open();
	signal(SIGTTOU, SIG_IGN);
	if (fd >= 0 && tcgetpgrp(fd) == getpid() && setpgid(stand_in, stand_in) == 0)
		tcsetpgrp(fd, stand_in);
}
