#include "target-agent/signals.h"

#include <sys/signalfd.h>

#define REQUESTS_TO_END (SIGNAL_BIT(SIGHUP) | SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGTERM))

void signals_open(struct signals *signals)
{
	sigset_t all;
	signals->inherited = signal_state_read();
	signals_block_only(~SIGNAL_FAULTS);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigfillset(&all);
	signals->fd = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
}

bool signals_take(const struct signals *signals)
{
	uint64_t taken = 0;
	struct signalfd_siginfo info;
	while (read(signals->fd, &info, sizeof(info)) == sizeof(info))
		taken |= SIGNAL_BIT(info.ssi_signo);
	return taken & REQUESTS_TO_END & ~signals->inherited.ignored;
}

void signals_unblock(void)
{
	signals_block_only(0);
}
