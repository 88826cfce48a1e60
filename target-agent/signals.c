#include "target-agent/signals.h"

#include <signal.h>
#include <stddef.h>
#include <sys/signalfd.h>

#include "proto/keeping.h"

int signals_open(void)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	sigaddset(&set, SIGHUP);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigprocmask(SIG_BLOCK, &set, NULL);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

void signals_leave_to_program(void)
{
	signal(SIGHUP, SIG_IGN);
	signal(SIGINT, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	signals_block_only(SIGNAL_BIT(SIGCHLD)); // a blocked signal is kept, even if ignored
}

void signals_unblock(void)
{
	signals_block_only(0);
}
