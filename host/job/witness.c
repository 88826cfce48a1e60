#include "host/job/witness.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include "proto/keeping.h"
#include "sonde/clock.h"

#define SENDER_LAG_MS 250

struct question {
	int number, wait_ms;
};

static bool signal_take(struct question question)
{
	sigset_t set;
	struct timespec wait = { 0, question.wait_ms * (long)NS_PER_MS };
	int taken;
	sigemptyset(&set);
	sigaddset(&set, question.number);
	while ((taken = sigtimedwait(&set, NULL, &wait)) < 0 && errno == EINTR)
		;
	return taken > 0;
}

// Its name keeps it from `pkill sonde`, which would else look like a signal to the whole group.
_Noreturn static void witness_run(int fd)
{
	prctl(PR_SET_NAME, "signal-witness");
	dup2(fd, STDIN_FILENO);
	closefrom(STDOUT_FILENO);
	for (struct question question; keeping_receive(STDIN_FILENO, &question, sizeof(question));)
		keeping_send(STDIN_FILENO, &(bool){ signal_take(question) }, sizeof(bool));
	_exit(0);
}

bool witness_start(struct witness *witness, bool outside)
{
	int ends[2];
	sigset_t all;
	sigset_t before;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
		return false;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pid_t pid = fork();
	int reason = errno;
	if (pid == 0)
		witness_run(ends[1]);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	close(ends[1]);
	if (pid < 0) {
		close(ends[0]);
		errno = reason;
		return false;
	}
	if (outside)
		setpgid(pid, pid);
	*witness = (struct witness){ pid, ends[0] };
	return true;
}

void witness_stop(struct witness *witness)
{
	if (!witness->pid)
		return;
	shutdown(witness->fd, SHUT_WR);
	while (waitpid(witness->pid, NULL, 0) < 0 && errno == EINTR)
		;
	close(witness->fd);
	*witness = (struct witness){ 0 };
}

static bool witness_ask(const struct witness *witness, struct question question)
{
	bool saw = false;
	return witness->pid && keeping_send(witness->fd, &question, sizeof(question)) &&
	       keeping_receive(witness->fd, &saw, sizeof(saw)) && saw;
}

bool witness_saw(const struct witness *witness, int number)
{
	return witness_ask(witness, (struct question){ number, SENDER_LAG_MS });
}

void witness_forget(const struct witness *witness, int number)
{
	witness_ask(witness, (struct question){ number });
}
