// The life of a member's process.
#include <sys/prctl.h>

#include "host/base/signals.h"
#include "host/fleet/squad.h"
#include "sonde/clock.h"

#define ALIVE_INTERVAL_NS NS_PER_S

// A handler can reach nothing but globals.
static volatile pid_t lead_pid;

void deputy_tell(const struct deputy *deputy, enum dispatch_kind kind, const char *text)
{
	dispatch_send(deputy->member->fd, kind, 0, &deputy->member->standing, text);
}

static void note(struct console *console, const char *text)
{
	const struct deputy *deputy = (struct deputy *)console;
	if (!deputy->muted)
		deputy_tell(deputy, DISPATCH_NOTE, text);
}

// While it logs in, a member has a new status whenever its target has done something.
static void status(struct console *console, const char *text)
{
	struct deputy *deputy = (struct deputy *)console;
	if (!text || deputy->member->state != MEMBER_BUSY ||
	    clock_now_ns() - deputy->alive_ns < ALIVE_INTERVAL_NS)
		return;
	deputy->alive_ns = clock_now_ns();
	deputy_tell(deputy, DISPATCH_ALIVE, NULL);
}

static char *ask(struct console *console, const char *prompt, bool secret)
{
	struct console *own = ((struct deputy *)console)->squad->console;
	return own->ask(own, prompt, secret);
}

// A launcher may have children of its own. The signal comes from others too, when a program in this
// process group sends it to all.
static void leave(int number, siginfo_t *info, void *context)
{
	(void)number;
	(void)context;
	if (info->si_pid != lead_pid)
		return;
	if (getpgrp() == getpid())
		kill(0, SIGTERM);
	_exit(EXIT_FAILURE);
}

static void signals_set(pid_t lead)
{
	sigset_t dismissal;
	lead_pid = lead;
	signals_defuse(SIGNALS_FROM_OUTSIDE); // they are the lead's to take
	sigaction(DEPUTY_DISMISSAL,
		  &(struct sigaction){ .sa_sigaction = leave, .sa_flags = SA_SIGINFO | SA_RESTART },
		  NULL);
	sigemptyset(&dismissal);
	sigaddset(&dismissal, DEPUTY_DISMISSAL);
	sigprocmask(SIG_UNBLOCK, &dismissal, NULL);
	prctl(PR_SET_PDEATHSIG, DEPUTY_DISMISSAL);
	if (getppid() != lead)
		_exit(EXIT_FAILURE);
}

static void descriptors_set(struct squad *squad, const struct member *member)
{
	for (struct member *other = squad->members.at; other < member; other++) {
		fd_release(&other->fd);
		fd_release(&other->capture_fd);
		fd_release(&other->booth.fd);
	}
	if (member->capture_fd >= 0)
		dup2(member->capture_fd, STDOUT_FILENO);
	if (!squad->stay || member->watched || squad->runners > 1) {
		SCOPED_FD int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
		dup2(nothing, STDIN_FILENO);
	}
	setrlimit(RLIMIT_NOFILE, &squad->descriptors);
}

void deputy_run(struct squad *squad, struct member *member, pid_t lead)
{
	bool may_ask = squad->console->ask && (member->keeps_terminal || member->booth.fd >= 0);
	struct deputy deputy = {
		.console = { note, status, may_ask ? ask : NULL },
		.squad = squad,
		.member = member,
	};
	if (!member->keeps_terminal)
		setsid();
	signals_set(lead);
	known_answers_deinit(&squad->answers);
	descriptors_set(squad, member);
	if (member->booth.fd >= 0)
		booth_enter(&member->booth);
	struct err *err = squad->work(&deputy);
	fflush(stdout);
	deputy_tell(&deputy, DISPATCH_DONE, err ? err->message : NULL);
	_exit(EXIT_SUCCESS);
}
