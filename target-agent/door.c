#include "target-agent/door.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "proto/rendezvous.h"
#include "sonde/io.h"
#include "target-agent/owner.h"
#include "target-agent/shortage.h"
#include "target-agent/signals.h"

void door_init(struct door *door)
{
	*door = (struct door){ .listen_fd = -1, .caller_fd = -1, .holder_fd = -1 };
}

// The holder's descriptor stays open until the process ends, which is what the holder waits for.
void door_deinit(struct door *door)
{
	fd_release(&door->listen_fd);
	fd_release(&door->caller_fd);
	buf_deinit(&door->token);
}

static const Pb__FromAgent *holder_await(int fd, struct parcel *parcel)
{
	prctl(PR_SET_NAME, "sonde-holder");
	while (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, -1) < 0)
		;
	return rendezvous_receive(fd, parcel, &pb__from_agent__descriptor, NULL);
}

// As its parent, the first holder can tell how the agent died.
_Noreturn static void first_holder_run(int fd, pid_t agent)
{
	struct parcel parcel = { 0 };
	int status = 0;
	if (holder_await(fd, &parcel) || waitpid(agent, &status, 0) < 0 || !status)
		_exit(0);
	if (WIFSIGNALED(status))
		dprintf(STDERR_FILENO, "the agent was killed by signal %d%s\n", WTERMSIG(status),
			WTERMSIG(status) == SIGKILL ? ", SIGKILL" : "");
	_exit(1);
}

struct err *door_fork_holder(struct door *door, bool is_local)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
		return shortage_of_descriptors(errno, "make a socket");
	pid_t pid = fork();
	int reason = errno;
	close(ends[pid > 0]);
	if (pid > 0 && !is_local)
		signals_unblock(); // it does not outlive a request to end its session
	if (pid > 0)
		first_holder_run(ends[0], pid);
	door->holder_fd = ends[1];
	return pid < 0 ? shortage_of_processes(reason) : NULL;
}

struct err *door_open(struct door *door, const Pb__Ticket *ticket)
{
	SCOPED_FREE char *name = pb_to_text(ticket->name);
	buf_put(&door->token, ticket->token.data, ticket->token.len);
	door->controller = ticket->controller;
	SCOPED_AS_OWNER; // who can then come back without sudo
	door->listen_fd = rendezvous_listen(RENDEZVOUS_AGENT, name);
	return door->listen_fd < 0
		       ? shortage_of_descriptors(errno, "listen for a controller that comes back")
		       : NULL;
}

void door_watch(const struct door *door, struct pollfd fds[DOOR_WATCHES])
{
	fds[0] = (struct pollfd){ .fd = door->listen_fd, .events = POLLIN };
	fds[1] = (struct pollfd){ .fd = door->caller_fd, .events = POLLIN };
}

static bool token_matches(const struct door *door, ProtobufCBinaryData token)
{
	uint8_t difference = token.len != door->token.len;
	for (size_t i = 0; i < MIN(token.len, door->token.len); i++)
		difference |= token.data[i] ^ door->token.at[i];
	return !difference;
}

bool door_answer(struct door *door, struct call *call)
{
	if (poll(&(struct pollfd){ .fd = door->caller_fd, .events = POLLIN }, 1, 0) <= 0) {
		int fd = rendezvous_accept(door->listen_fd);
		if (fd >= 0) { // a caller that says nothing must not keep others out
			fd_release(&door->caller_fd);
			door->caller_fd = fd;
		}
		return false;
	}
	*call = (struct call){ .fd = fd_take(&door->caller_fd) };
	call->request = rendezvous_receive(call->fd, &call->parcel, &pb__resume__descriptor,
					   call->link_fds);
	const Pb__Resume *request = call->request;
	if (!request || call->link_fds[1] < 0 || !token_matches(door, request->ticket->token))
		call_refuse(call, PB__REFUSAL__CAUSE__DENIED);
	else if (request->has_output_bytes && request->ticket->controller != door->controller)
		call_refuse(call, PB__REFUSAL__CAUSE__REPLACED);
	else
		return true;
	call_deinit(call);
	return false;
}

static Pb__FromAgent refusal_wrap(Pb__Refusal *refusal, Pb__Refusal__Cause cause)
{
	Pb__FromAgent message = PB__FROM_AGENT__INIT;
	pb__refusal__init(refusal);
	refusal->cause = cause;
	message.body_case = PB__FROM_AGENT__BODY_REFUSAL;
	message.refusal = refusal;
	return message;
}

void call_refuse(const struct call *call, Pb__Refusal__Cause cause)
{
	Pb__Refusal refusal;
	Pb__FromAgent message = refusal_wrap(&refusal, cause);
	rendezvous_send(call->fd, &message.base, NULL);
}

void call_answer(const struct call *call, Pb__Status *status)
{
	Pb__FromAgent message = PB__FROM_AGENT__INIT;
	message.body_case = PB__FROM_AGENT__BODY_STATUS;
	message.status = status;
	rendezvous_send(call->fd, &message.base, NULL);
}

void call_deinit(struct call *call)
{
	parcel_deinit(&call->parcel);
	fd_release(&call->fd);
	ARRAY_EACH(fd, call->link_fds)
		fd_release(fd);
}

void door_release_link(struct door *door)
{
	Pb__FromAgent message = PB__FROM_AGENT__INIT;
	SCOPED_FD int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
	// Without /dev, anything that is no link will do to keep the numbers taken.
	for (int fd = 0; fd < 3; fd++)
		dup2(nothing >= 0 ? nothing : door->listen_fd, fd);
	(void)!chdir("/"); // or the session's folder could not be unmounted
	message.body_case = PB__FROM_AGENT__BODY_FINISHED;
	if (door->holder_fd >= 0)
		rendezvous_send(door->holder_fd, &message.base, NULL);
	fd_release(&door->holder_fd);
}

void door_take_link(struct door *door, struct call *call)
{
	door_release_link(door);
	dup2(call->link_fds[0], STDIN_FILENO);
	dup2(call->link_fds[1], STDOUT_FILENO);
	door->holder_fd = fd_take(&call->fd);
	door->controller = call->request->ticket->controller;
}

void door_call(const Pb__Resume *request, struct link *link)
{
	SCOPED_FREE char *name = pb_to_text(request->ticket->name);
	SCOPED_PARCEL struct parcel parcel = { 0 };
	SCOPED_FD int fd = rendezvous_connect(RENDEZVOUS_AGENT, name);
	if (fd >= 0 && rendezvous_send(fd, &request->base, (int[]){ link->in_fd, link->out_fd })) {
		signals_unblock();
		const Pb__FromAgent *answer = holder_await(fd, &parcel);
		if (answer && answer->body_case != PB__FROM_AGENT__BODY_FINISHED)
			link_send(link, &answer->base);
	} else if (errno != EAGAIN) { // with a full queue, the host tries again
		Pb__Refusal refusal;
		Pb__FromAgent message = refusal_wrap(&refusal, PB__REFUSAL__CAUSE__GONE);
		link_send(link, &message.base);
	}
}
