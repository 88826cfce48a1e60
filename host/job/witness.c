#include "host/job/witness.h"

#include <sys/prctl.h>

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

_Noreturn static void witness_run(int fd)
{
	prctl(PR_SET_NAME, "sonde-witness");
	for (struct question question; keeping_receive(fd, &question, sizeof(question));)
		keeping_send(fd, &(bool){ signal_take(question) }, sizeof(bool));
	_exit(0);
}

int witness_start(void)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
		return -1;
	pid_t pid = fork();
	close(ends[pid != 0]);
	if (pid == 0)
		witness_run(ends[1]);
	if (pid < 0)
		fd_release(&ends[0]);
	return ends[0];
}

static bool witness_ask(int fd, struct question question)
{
	bool saw = false;
	return keeping_send(fd, &question, sizeof(question)) &&
	       keeping_receive(fd, &saw, sizeof(saw)) && saw;
}

bool witness_saw(int fd, int number)
{
	if (!witness_ask(fd, (struct question){ number, SENDER_LAG_MS }))
		return false;
	// Two signals in a row may have been one to the witness, as when `timeout` signals a
	// process and then its group.
	while (signal_take((struct question){ number }))
		witness_ask(fd, (struct question){ number });
	return true;
}
