#include "host/job/keeper.h"

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "host/base/text.h"
#include "host/job/witness.h"
#include "sonde/clock.h"
#include "sonde/io.h"

#define AGENT_FD_FLOOR 64 // above what shells use for themselves
// Past this, the collector is stuck, as on a file system that does not answer.
#define START_LIMIT_NS (120 * NS_PER_S)
#define NOT_FATAL \
	(SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH) | SIGNAL_BIT(SIGTSTP) | \
	 SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))

struct keeper {
	const struct ward *ward;
	bool own_status;
	struct witness *inside, *outside; // of this process group
	int signal_fd, agent_fd, collector_fd;
	pid_t collector; // 0 once it is gone
	struct tidings program;
};

_Noreturn static void die_by(int number)
{
	prctl(PR_SET_DUMPABLE, 0); // the program's core file is the one that is wanted
	signal(number, SIG_DFL);
	signals_block_only(~SIGNAL_BIT(number));
	raise(number);
	_exit(128 + number); // the first process of a container is immune
}

static void collector_tell(const struct keeper *keeper)
{
	keeping_send(keeper->collector_fd, &keeper->program, sizeof(keeper->program));
}

static void program_start_plain(struct keeper *keeper)
{
	if (keeper->program.pid)
		return;
	fd_release(&keeper->agent_fd); // so the agent's child will not start it too
	pid_t pid = fork();
	if (pid <= 0) { // where no process can be had, the program needs none but this
		SCOPED(err_release)
		struct err *err = ward_exec(keeper->ward);
		SCOPED_FREE char *safe = text_safe(err->message);
		dprintf(STDERR_FILENO, "sonde: %s\n", safe);
		_exit(EXIT_NOT_RUN);
	}
	keeper->program.pid = pid;
	collector_tell(keeper);
}

static void program_note(struct keeper *keeper, struct tidings tidings)
{
	if (keeper->program.ended)
		return;
	keeper->program = tidings;
	collector_tell(keeper);
}

static void agent_hear(struct keeper *keeper)
{
	struct tidings tidings;
	if (!keeping_receive(keeper->agent_fd, &tidings, sizeof(tidings))) {
		fd_release(&keeper->agent_fd);
	} else if (!tidings.ended) {
		program_note(keeper, tidings);
		keeping_send(keeper->agent_fd, "", 1);
	} else if (tidings.pid == keeper->program.pid) {
		program_note(keeper, tidings);
	}
}

static void collector_hear(struct keeper *keeper)
{
	char byte;
	if (!keeping_receive(keeper->collector_fd, &byte, 1))
		fd_release(&keeper->collector_fd);
	program_start_plain(keeper);
}

static void children_reap(struct keeper *keeper)
{
	int status;
	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
		if (pid == keeper->program.pid)
			program_note(keeper, (struct tidings){ pid, true, status });
		if (pid != keeper->collector)
			continue;
		keeper->collector = 0;
		if (!status)
			continue;
		kill(-pid, SIGKILL); // its agent would wait for it to come back
		if (WIFSIGNALED(status))
			dprintf(STDERR_FILENO,
				"sonde: warning: this rank's collector was killed by signal %d, so "
				"its data ends here; the program is not affected\n",
				WTERMSIG(status));
	}
}

static bool signal_was_repeated(int number)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, number);
	return sigtimedwait(&set, NULL, &(struct timespec){ 0 }) > 0;
}

static void signal_pass(struct keeper *keeper, int number)
{
	const struct signal_state *signals = &keeper->ward->signals;
	pid_t pid = keeper->program.pid;
	if (!pid && !(SIGNAL_BIT(number) & (NOT_FATAL | signals->ignored | signals->blocked)))
		die_by(number);
	if (keeper->program.ended)
		return;
	bool to_group = witness_saw(keeper->inside, number);
	bool to_all = to_group && witness_saw(keeper->outside, number);
	while (to_group && signal_was_repeated(number)) {
		witness_forget(keeper->inside, number);
		witness_forget(keeper->outside, number);
	}
	pid_t group = pid ? getpgid(pid) : -1;
	if (group < 0 || to_all)
		return;
	if (!to_group)
		kill(pid, number);
	else if (group != getpgrp()) // it has left ours, as `timeout` does
		kill(-group, number);
}

static void signal_take(struct keeper *keeper)
{
	struct signalfd_siginfo info;
	if (read(keeper->signal_fd, &info, sizeof(info)) != sizeof(info))
		return;
	if (info.ssi_signo == SIGCHLD)
		children_reap(keeper);
	else
		signal_pass(keeper, (int)info.ssi_signo);
}

_Noreturn static void keeper_run(struct keeper *keeper)
{
	const struct tidings *program = &keeper->program;
	uint64_t limit_ns = clock_now_ns() + START_LIMIT_NS;
	while (!program->ended || keeper->collector) {
		struct pollfd fds[] = { { .fd = keeper->agent_fd, .events = POLLIN },
					{ .fd = keeper->collector_fd, .events = POLLIN },
					{ .fd = keeper->signal_fd, .events = POLLIN } };
		poll(fds, ARRAY_LEN(fds), program->pid ? -1 : 1000);
		if (fds[0].revents)
			agent_hear(keeper);
		else if (fds[1].revents)
			collector_hear(keeper);
		else if (fds[2].revents)
			signal_take(keeper);
		else if (clock_now_ns() > limit_ns)
			program_start_plain(keeper);
	}
	// Nothing of sonde's is to be left when the launcher looks.
	witness_stop(keeper->inside);
	witness_stop(keeper->outside);
	children_reap(keeper);
	if (program->cut_short && !keeper->own_status)
		_exit(0);
	if (WIFSIGNALED(program->status))
		die_by(WTERMSIG(program->status));
	_exit(WEXITSTATUS(program->status));
}

// Slurm signals every process of a step. What is ignored stays so in the agent, through its shell.
static void collector_become(void)
{
	if (getpgrp()) // a group from outside this pid namespace could not be joined again
		setpgid(0, 0);
	prctl(PR_SET_NAME, "sonde-collector");
	signals_ignore_only(~(SIGNAL_FAULTS | SIGNAL_BIT(SIGCHLD)));
	signals_block_only(0);
}

// The far end is one that the agent inherits.
static bool agent_socket_open(int *near_fd, int *far_fd)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
		return false;
	*near_fd = ends[0];
	*far_fd = fcntl(ends[1], F_DUPFD, AGENT_FD_FLOOR);
	close(ends[1]);
	return *far_fd >= 0;
}

struct err *keeper_split(const struct ward *ward, bool own_status, int *agents_fd, int *tidings_fd)
{
	SCOPED(witness_stop) struct witness inside = { 0 };
	SCOPED(witness_stop) struct witness outside = { 0 };
	sigset_t all;
	int line[2];
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	signal(SIGCHLD, SIG_DFL);
	SCOPED_FD int signal_fd = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
	SCOPED_FD int agent_fd = -1;
	SCOPED_FD int far_fd = -1;
	if (!witness_start(&inside, false) || !witness_start(&outside, true) || signal_fd < 0 ||
	    !agent_socket_open(&agent_fd, &far_fd) ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, line) != 0)
		return err_os(errno, "prepare to stand in for the program");
	SCOPED_FD int collector_fd = line[0];
	SCOPED_FD int keeper_fd = line[1];
	pid_t pid = fork();
	if (pid < 0)
		return err_new(ERR_FAILED,
			       "cannot start a process: %s; free some memory, or raise 'ulimit -u'",
			       strerror(errno));
	if (pid == 0) {
		collector_become();
		close(inside.fd);
		close(outside.fd);
		inside = outside = (struct witness){ 0 };
		*agents_fd = fd_take(&far_fd);
		*tidings_fd = fd_take(&keeper_fd);
		return NULL;
	}
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	fd_release(&far_fd);
	fd_release(&keeper_fd);
	keeper_run(&(struct keeper){ ward, own_status, &inside, &outside, signal_fd, agent_fd,
				     collector_fd, pid });
}
