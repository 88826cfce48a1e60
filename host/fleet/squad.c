#include "host/fleet/squad.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "host/base/signals.h"
#include "host/fleet/labeller.h"
#include "host/session/turns.h"
#include "host/transport/transport.h"
#include "sonde/clock.h"

#define SPARE_DESCRIPTORS 32
#define STEP_MS 50
#define NAMES_SHOWN 3
#define WARNING "warning: "

// One for each member that lives, and two more for each that has a place.
static struct err *descriptors_raise(struct squad *squad)
{
	getrlimit(RLIMIT_NOFILE, &squad->descriptors);
	rlim_t most = squad->descriptors.rlim_max;
	size_t needed = SPARE_DESCRIPTORS + (squad->stay ? squad->members.len : 0);
	if (most < needed + 3)
		return err_new(
			ERR_FAILED,
			"%zu targets take %zu open files, and the limit is %zu; raise it with "
			"'ulimit -Hn', or name fewer",
			squad->members.len, needed + 3, (size_t)most);
	squad->fan_out = (size_t)MIN((rlim_t)squad->fan_out, (most - needed) / 3);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ most, most });
	return NULL;
}

struct err *squad_open(struct squad *squad, size_t fan_out)
{
	squad->fan_out = fan_out;
	squad->counts[MEMBER_WAITING] = squad->members.len;
	squad->note_turn = output_turn(STDERR_FILENO);
	TRY(descriptors_raise(squad));
	transport_prepare_for_many();
	signals_defuse_writes();
	squad->turns_fd = turns_open();
	return squad->turns_fd < 0 ? err_os(errno, "make a file for locks") : NULL;
}

static void say(const struct squad *squad, const char *text, bool is_error)
{
	turn_await(squad->turns_fd, squad->note_turn);
	(is_error ? squad->error : squad->console->note)(squad->console, text);
	turn_end(squad->turns_fd, squad->note_turn);
}

void squad_note(const struct squad *squad, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	SCOPED_FREE char *text = str_vformat(format, args);
	va_end(args);
	say(squad, text, false);
}

static void state_set(struct squad *squad, struct member *member, enum member_state state)
{
	squad->counts[member->state]--;
	squad->counts[member->state = state]++;
	if (state > MEMBER_BUSY)
		booth_close(&member->booth);
}

static void failure_set(const struct squad *squad, struct member *member, const char *text)
{
	SCOPED_FREE char *own_name = str_format("on %s: ", member->label);
	member->failure = str_dup(text + (str_starts(text, own_name) ? strlen(own_name) : 0));
	SCOPED_FREE char *line = str_format("%s: %s", member->label, member->failure);
	say(squad, line, true);
}

// Gives its wait status.
static int member_end(struct squad *squad, struct member *member)
{
	int status = 0;
	while (member->pid > 0 && waitpid(member->pid, &status, 0) < 0 && errno == EINTR)
		;
	if (member->capture_fd >= 0 && lseek(member->capture_fd, 0, SEEK_SET) == 0)
		io_read_all(member->capture_fd, &member->printed, SIZE_MAX);
	fd_release(&member->capture_fd);
	fd_release(&member->fd);
	member->pid = 0;
	member->standing.outcome.started |= member->standing.begun;
	state_set(squad, member, MEMBER_DONE);
	return status;
}

void squad_dismiss(struct squad *squad, struct member *member, char *why)
{
	if (member->pid > 0) {
		kill(member->pid, DEPUTY_DISMISSAL);
		kill(member->pid, SIGCONT);
	}
	member_end(squad, member);
	if (why)
		failure_set(squad, member, why);
	free(why);
}

void squad_close(struct squad *squad)
{
	for (size_t i = 0; i < squad->members.len; i++) {
		struct member *member = &squad->members.at[i];
		if (member->pid > 0)
			squad_dismiss(squad, member, NULL);
		free(member->target);
		free(member->label);
		free(member->host_name);
		free(member->failure);
		buf_deinit(&member->printed);
	}
	VEC_FREE(&squad->members);
	known_answers_deinit(&squad->answers);
	if (squad->turns_fd > 0)
		fd_release(&squad->turns_fd);
}

// False with errno set.
static bool member_fork(struct squad *squad, struct member *member)
{
	int ends[2];
	if (squad->console->ask && !member->keeps_terminal && !booth_open(&member->booth))
		booth_close(&member->booth); // a login that needs none still works
	if ((squad->captures && (member->capture_fd = memfd_create("stdout", MFD_CLOEXEC)) < 0) ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
		return false;
	fflush(NULL);
	pid_t lead = getpid();
	member->pid = fork();
	int reason = errno;
	member->fd = ends[member->pid == 0];
	close(ends[member->pid != 0]);
	if (member->pid == 0)
		deputy_run(squad, member, lead);
	errno = reason;
	return member->pid > 0;
}

// Nobody else logs in beside one that asks on the user's own terminal.
static bool has_place(const struct squad *squad)
{
	const struct member *first = squad->members.at;
	return squad->counts[MEMBER_BUSY] < squad->fan_out &&
	       !(first->state == MEMBER_BUSY && first->keeps_terminal && squad->console->ask);
}

static void members_start(struct squad *squad)
{
	while (squad->next < squad->members.len && has_place(squad)) {
		struct member *member = &squad->members.at[squad->next++];
		if (member->state != MEMBER_WAITING)
			continue;
		member->started_ns = clock_now_ns();
		state_set(squad, member, MEMBER_BUSY);
		if (!member_fork(squad, member))
			squad_dismiss(squad, member,
				      str_format("cannot start a process for it: %s; raise 'ulimit "
						 "-u', or name fewer targets",
						 strerror(errno)));
	}
}

static void note_pass(const struct squad *squad, const struct member *member, const char *text)
{
	size_t head = str_starts(text, WARNING) ? strlen(WARNING) : 0;
	SCOPED_FREE char *framed = str_format(" %s ", text);
	SCOPED_FREE char *name = str_format(" %s ", member->label);
	if (strstr(framed, name))
		say(squad, text, false);
	else
		squad_note(squad, "%.*s%s: %s", (int)head, text, member->label, text + head);
}

static void member_lost(struct squad *squad, struct member *member)
{
	int status = member_end(squad, member);
	SCOPED_FREE char *why =
		str_format("its process on this host ended with %s %d; see whether memory ran out, "
			   "and get the rest with 'sonde command reconnect'",
			   WIFSIGNALED(status) ? "signal" : "status",
			   WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
	failure_set(squad, member, why);
}

static void member_hear(struct squad *squad, struct member *member)
{
	struct dispatch dispatch;
	int got = 0;
	while (member->state != MEMBER_DONE &&
	       (got = dispatch_receive(member->fd, &dispatch)) > 0) {
		member->standing = dispatch.standing;
		if (dispatch.kind == DISPATCH_NOTE) {
			note_pass(squad, member, dispatch.text);
		} else if (dispatch.kind == DISPATCH_ALIVE) {
			member->alive_ns = clock_now_ns();
		} else if (dispatch.kind == DISPATCH_READY) {
			member->host_name = str_dup(dispatch.text);
			member->ready_ns = clock_now_ns();
			state_set(squad, member, MEMBER_READY);
		} else if (dispatch.kind == DISPATCH_DONE) {
			member_end(squad, member);
			if (*dispatch.text)
				failure_set(squad, member, dispatch.text);
		}
	}
	if (got < 0)
		member_lost(squad, member);
}

// The time that the user takes over an answer counts against no target.
static void member_serve(struct squad *squad, struct member *member)
{
	uint64_t asked_ns = clock_now_ns();
	if (!booth_serve(&member->booth, member->label, &squad->answers, squad->console))
		return;
	uint64_t taken_ns = clock_now_ns() - asked_ns;
	for (size_t i = 0; i < squad->next; i++) {
		struct member *other = &squad->members.at[i];
		if (other->state == MEMBER_BUSY) {
			other->started_ns += taken_ns;
			other->alive_ns += other->alive_ns ? taken_ns : 0;
		}
	}
	member->alive_ns = clock_now_ns();
}

void squad_step(struct squad *squad, int fd)
{
	VEC(struct pollfd) fds = { 0 };
	struct u32_vec owners = { 0 };
	members_start(squad);
	for (uint32_t i = 0; i < squad->next; i++) {
		const struct member *member = &squad->members.at[i];
		const int watched[] = { member->booth.fd, member->fd };
		ARRAY_EACH(one, watched) {
			if (*one >= 0) {
				VEC_PUSH(&fds, { *one, POLLIN, 0 });
				VEC_PUSH(&owners, i);
			}
		}
	}
	VEC_PUSH(&fds, { fd, POLLIN, 0 });
	poll(fds.at, fds.len, owners.len ? STEP_MS : 0);
	for (size_t i = 0; i < owners.len; i++) {
		struct member *member = &squad->members.at[owners.at[i]];
		if (fds.at[i].fd == member->booth.fd) {
			booth_listen(&member->booth);
			member_serve(squad, member);
		} else if (fds.at[i].revents) {
			member_hear(squad, member);
		}
	}
	VEC_FREE(&fds);
	VEC_FREE(&owners);
}

char *squad_names(const struct squad *squad, bool (*fits)(const struct member *member))
{
	struct buf names = { 0 };
	size_t count = 0;
	for (size_t i = 0; i < squad->members.len; i++) {
		const struct member *member = &squad->members.at[i];
		if (member->state != MEMBER_DONE && (!fits || fits(member)) &&
		    count++ < NAMES_SHOWN)
			buf_format(&names, "%s%s", names.len ? ", " : "", member->label);
	}
	if (count > NAMES_SHOWN)
		buf_format(&names, " and %zu more", count - NAMES_SHOWN);
	return buf_take_text(&names);
}

void squad_finish(struct squad *squad)
{
	struct console *console = squad->console;
	while (!squad_is_done(squad)) {
		SCOPED_FREE char *names = squad_names(squad, NULL);
		console_status(console, "%zu of %zu targets are done; waiting for %s",
			       squad->counts[MEMBER_DONE], squad->members.len, names);
		squad_step(squad, -1);
	}
	console->status(console, NULL);
}
