#include "host/cli/interrupts.h"

#include "host/base/text.h"
#include "host/cli/actions.h"
#include "sonde/clock.h"
#include "sonde/io.h"

// `timeout` and some shells signal a process and then its whole group; that is one request.
#define SAME_REQUEST_NS (50 * NS_PER_MS)
// By then a program that has a question for the user is reading the answer.
#define INVITE_AFTER_NS (250 * NS_PER_MS)
#define ANCESTORS_MAX 1000
#define REQUESTS (SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGTERM))

struct arrival {
	bool is_new, by_terminal;
	pid_t sender;
	uint64_t time_ns;
};

// A handler can reach nothing but globals.
static volatile struct arrival arrivals[SIGNAL_LAST + 1];
static volatile sig_atomic_t pipe_fd = -1;
static volatile sig_atomic_t hangup_stand_in; // while a local program may be running
static volatile uint64_t request_ns, inherited_ignored;
static const char *volatile farewell;

_Noreturn static void leave_at_once(const char *words)
{
	terminal_restore();
	if (poll(&(struct pollfd){ STDERR_FILENO, POLLOUT, 0 }, 1, 0) > 0)
		io_write_all(STDERR_FILENO, words, strlen(words));
	shield_from_hangup(hangup_stand_in);
	_exit(EXIT_PARTIAL);
}

static void handle(int number, siginfo_t *info, void *context)
{
	(void)context;
	int saved_errno = errno;
	volatile struct arrival *arrival = &arrivals[number];
	uint64_t now_ns = clock_now_ns();
	bool by_terminal = info->si_code == SI_KERNEL;
	if (SIGNAL_BIT(number) & SIGNALS_ALSO_OWN && info->si_code != SI_USER &&
	    !(SIGNAL_BIT(number) & inherited_ignored)) {
		signal(number, SIG_DFL);
		raise(number);
	}
	// Ctrl-C also gets the user out of a loop that is stuck, and has not seen the last one.
	bool is_unheard = pipe_fd < 0 ? now_ns - request_ns >= SAME_REQUEST_NS
				      : by_terminal && arrival->is_new &&
						now_ns - arrival->time_ns >= NS_PER_S;
	if (SIGNAL_BIT(number) & REQUESTS & ~inherited_ignored && is_unheard)
		leave_at_once(farewell);
	if (!arrival->is_new)
		*arrival = (struct arrival){ true, by_terminal, info->si_pid, now_ns };
	(void)!write(pipe_fd, "", 1);
	errno = saved_errno;
}

// A sender that is gone was most likely the program too: `kill 0` ends the shell that runs it.
static bool is_from_program(pid_t sender, pid_t program)
{
	for (int step = 0; step < ANCESTORS_MAX && sender > 0; step++) {
		SCOPED_FREE char *path = str_format("/proc/%d/status", sender);
		SCOPED_BUF struct buf status = { 0 };
		if (sender == getpid() || sender == program ||
		    !io_read_file(path, &status, 4 * KIB))
			return true;
		const char *parent = strstr(buf_text(&status), "\nPPid:");
		sender = parent ? (pid_t)strtol(parent + strlen("\nPPid:"), NULL, 10) : 0;
	}
	return false;
}

// Gives a local program what it would have had without sonde, but for a request to stop, which the
// agent passes on once the sampling is over. True if it is such a request.
static bool local_take(struct interrupts *interrupts, int number, struct arrival arrival,
		       pid_t program, bool *to_group)
{
	bool is_programs = !arrival.by_terminal && is_from_program(arrival.sender, program);
	*to_group = witness_saw(&interrupts->witness, number);
	if (*to_group && !arrival.by_terminal) {
		arrivals[number].is_new = false;
		witness_forget(&interrupts->witness, number);
	}
	if (*to_group && is_programs)
		return false;
	if (SIGNAL_BIT(number) & REQUESTS & ~inherited_ignored)
		return true;
	pid_t group = program ? getpgid(program) : -1;
	if (group >= 0 && !*to_group)
		kill(program, number);
	else if (group >= 0 && group != getpgrp()) // it has left ours, as `timeout` does
		kill(-group, number);
	return false;
}

_Noreturn static void leave_impatiently(const struct interrupts *interrupts, uint32_t program_pid)
{
	if (!program_pid)
		leave_at_once(farewell);
	leave_at_once(str_format("sonde: left at once, with the program (pid %u) running, and the "
				 "raw data so far safe in %s; 'sonde command reconnect' gets the "
				 "rest\n",
				 program_pid, interrupts->result_dir));
}

static bool request_count(struct interrupts *interrupts, int number, struct arrival arrival,
			  struct run_state state, struct stop_request *request)
{
	if (request_ns && arrival.time_ns < request_ns + SAME_REQUEST_NS)
		return false;
	request_ns = arrival.time_ns;
	if (interrupts->requests++) {
		if (!state.is_waiting)
			leave_impatiently(interrupts, state.program_pid);
		return request->leaves = true;
	}
	request->stops = true;
	request->signal = number;
	request->time_ns = arrival.time_ns;
	request->reason = number == SIGINT ? PB__STOP_REASON__STOP_INTERRUPTED
					   : PB__STOP_REASON__STOP_REQUESTED;
	interrupts->invitation_is_due = request->reached_group;
	if (request->reached_group)
		console_note(interrupts->console, "stopping, and saving the result");
	else
		console_note(interrupts->console,
			     "stopping, and saving the result; interrupt again to %s",
			     state.program_pid ? "leave the program running" : "leave at once");
	return true;
}

static bool request_make(struct interrupts *interrupts, int number, struct arrival arrival,
			 struct run_state state, struct stop_request *request)
{
	if (interrupts->subject == INTERRUPTS_LOCAL_PROGRAM &&
	    !local_take(interrupts, number, arrival, (pid_t)state.program_pid,
			&request->reached_group))
		return false;
	if (arrival.by_terminal && inherited_ignored & SIGNAL_BIT(number))
		return false;
	if (number != SIGHUP)
		return request_count(interrupts, number, arrival, state, request);
	// A closing terminal sends more than one hang-up, and none of them asks the program to end.
	request->stops = request->leaves = true;
	request->reason = PB__STOP_REASON__STOP_HANGUP;
	request_ns = arrival.time_ns;
	return true;
}

static void invite(struct interrupts *interrupts, struct run_state state)
{
	if (!interrupts->invitation_is_due || !state.is_waiting ||
	    clock_now_ns() - request_ns < INVITE_AFTER_NS)
		return;
	interrupts->invitation_is_due = false;
	console_note(interrupts->console,
		     shield_raise(&interrupts->shield, interrupts->write_fd)
			     ? "interrupt again to leave the program running"
			     : "another Ctrl-C would reach the program too; to leave it running, "
			       "use 'sonde command detach'");
}

// Each signal has left at least one zero in the pipe, and the shield writes their numbers.
static bool take(struct stop_source *source, struct run_state state, struct stop_request *request)
{
	struct interrupts *interrupts = (struct interrupts *)source;
	char shielded;
	*request = (struct stop_request){ 0 };
	hangup_stand_in = state.program_pid ? interrupts->witness.pid : 0;
	invite(interrupts, state);
	if (read(source->fd, &shielded, 1) != 1)
		return false;
	if (shielded == SIGINT)
		return request_count(interrupts, SIGINT,
				     (struct arrival){ .time_ns = clock_now_ns() }, state, request);
	if (shielded)
		shield_pass(&interrupts->shield, shielded);
	for (int number = 1; number <= SIGNAL_LAST; number++) {
		struct arrival arrival = arrivals[number];
		if (!arrival.is_new)
			continue;
		arrivals[number].is_new = false;
		return request_make(interrupts, number, arrival, state, request);
	}
	return false;
}

static uint64_t caught_choose(enum interrupts_subject subject, uint64_t ignored)
{
	uint64_t usual = (REQUESTS | SIGNAL_BIT(SIGHUP)) & ~ignored;
	if (subject == INTERRUPTS_LOCAL_PROGRAM) // it may have a handler for one that it inherited
		return SIGNALS_FROM_OUTSIDE | SIGNALS_ALSO_OWN;
	// A script's background job ignores SIGINT, and `kill -INT` is how one stops a profiler.
	return subject == INTERRUPTS_NO_PROGRAM ? usual | SIGNAL_BIT(SIGINT) : usual;
}

struct err *interrupts_catch(struct interrupts *interrupts, enum interrupts_subject subject,
			     struct console *console, struct terminal *terminal,
			     const char *result_dir)
{
	int fds[2];
	if (pipe2(fds, O_CLOEXEC | O_NONBLOCK) != 0)
		return err_os(errno, "make a pipe");
	inherited_ignored = signal_state_read().ignored;
	*interrupts = (struct interrupts){ .source = { fds[0], take },
					   .subject = subject,
					   .console = console,
					   .terminal = terminal,
					   .write_fd = fds[1],
					   .result_dir = text_safe(result_dir) };
	farewell = interrupts->farewells[0] = str_format(
		"sonde: left at once, with the raw data so far safe in %s; 'sonde command "
		"reconnect' gets the rest while the agent waits\n",
		interrupts->result_dir);
	interrupts->farewells[1] = str_format(
		"sonde: left at once, with all the raw data safe in %s; 'sonde finalize', "
		"or the first report, will resolve it\n",
		interrupts->result_dir);
	if (subject == INTERRUPTS_LOCAL_PROGRAM && !witness_start(&interrupts->witness, false))
		return err_new(ERR_FAILED,
			       "cannot start a process: %s; free some memory, or raise 'ulimit -u'",
			       strerror(errno));
	pipe_fd = fds[1];
	terminal_defer_notes(terminal, true);
	interrupts->caught = caught_choose(subject, inherited_ignored);
	const struct sigaction action = { .sa_sigaction = handle,
					  .sa_flags = SA_RESTART | SA_SIGINFO };
	for (int number = 1; number <= SIGNAL_LAST; number++)
		if (interrupts->caught & SIGNAL_BIT(number))
			sigaction(number, &action, &interrupts->saved[number]);
	return NULL;
}

static void handlers_restore(struct interrupts *interrupts, uint64_t mask)
{
	for (int number = 1; number <= SIGNAL_LAST; number++)
		if (interrupts->caught & mask & SIGNAL_BIT(number))
			sigaction(number, &interrupts->saved[number], NULL);
	interrupts->caught &= ~mask;
}

static void terminal_return(struct interrupts *interrupts)
{
	pipe_fd = -1;
	shield_lower(&interrupts->shield);
	for (char shielded; read(interrupts->source.fd, &shielded, 1) == 1;)
		if (shielded && shielded != SIGINT)
			shield_pass(&interrupts->shield, shielded);
	terminal_defer_notes(interrupts->terminal, false);
}

void interrupts_collection_over(struct interrupts *interrupts)
{
	if (!interrupts->result_dir)
		return;
	farewell = interrupts->farewells[1];
	terminal_return(interrupts);
	handlers_restore(interrupts, SIGNAL_BIT(SIGQUIT));
}

bool interrupts_were_requested(void)
{
	return request_ns != 0;
}

void interrupts_release(struct interrupts *interrupts)
{
	if (!interrupts->result_dir)
		return;
	terminal_return(interrupts);
	handlers_restore(interrupts, UINT64_MAX);
	shield_from_hangup(hangup_stand_in);
	hangup_stand_in = 0;
	witness_stop(&interrupts->witness);
	fd_release(&interrupts->source.fd);
	fd_release(&interrupts->write_fd);
	str_replace(&interrupts->result_dir, NULL);
	ARRAY_EACH(text, interrupts->farewells)
		str_replace(text, NULL);
}
