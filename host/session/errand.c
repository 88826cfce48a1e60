#include "host/session/errand.h"

#include <sys/socket.h>

#include "host/session/progress.h"
#include "proto/rendezvous.h"
#include "sonde/clock.h"
#include "sonde/io.h"

#define ANSWER_LIMIT_MS 15000
#define CALL_TRIES 20
#define STATUS_INTERVAL_NS (100 * NS_PER_MS)

static bool peer_is_suspended(int fd)
{
	struct ucred peer = { 0 };
	SCOPED_BUF struct buf status = { 0 };
	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	SCOPED_FREE char *path = str_format("/proc/%d/status", peer.pid);
	return io_read_file(path, &status, 4 * KIB) && strstr(buf_text(&status), "\nState:\tT");
}

struct err *errand_to_controller(const struct ticket *ticket, const Pb__Command *command,
				 struct parcel *parcel, const Pb__FromAgent **answer)
{
	*answer = NULL;
	// A controller hangs up, unheard, on one of two callers that come at the same moment.
	for (unsigned tries = 0; tries < CALL_TRIES && !*answer; clock_sleep_ms(tries++)) {
		SCOPED_FD int fd = rendezvous_connect(RENDEZVOUS_CONTROLLER, ticket->name);
		if (fd < 0 ? errno != EAGAIN : peer_is_suspended(fd))
			return NULL;
		if (fd < 0 || !rendezvous_send(fd, &command->base, NULL))
			continue;
		if (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, ANSWER_LIMIT_MS) <= 0)
			break;
		*answer = rendezvous_receive(fd, parcel, &pb__from_agent__descriptor, NULL);
	}
	return *answer ? NULL
		       : err_new(ERR_FAILED,
				 "the collection's controller does not answer; end it with 'kill "
				 "-9', and run 'sonde command reconnect'");
}

static struct err *answer_await(struct connection *connection, struct parcel *parcel,
				const Pb__FromAgent **answer)
{
	struct cursor frame;
	for (uint64_t limit_ns = clock_now_ns() + ANSWER_LIMIT_MS * NS_PER_MS;
	     clock_now_ns() < limit_ns;) {
		TRY(connection_receive(connection, parcel, answer, &frame));
		if (*answer && (*answer)->body_case != PB__FROM_AGENT__BODY_HEARTBEAT)
			return connection_failure(connection, *answer);
		TRY(*answer ? NULL : connection_await(connection));
	}
	return err_new(ERR_LINK, "the agent on %s does not answer; check the link, and try again",
		       connection->name);
}

static struct err *ask(struct route *route, const Pb__FromHost *request, struct console *console,
		       struct parcel *parcel, const Pb__FromAgent **answer)
{
	struct connection_options options;
	struct connection connection;
	TRY(route_options(route, &options));
	// An agent under sudo listens as the login user, and leaves only their files.
	options.sudo = false;
	struct err *err = connection_open(&connection, &options, console);
	if (!err) {
		link_send(&connection.link, &request->base);
		err = answer_await(&connection, parcel, answer);
	}
	// A Resume may have lent the link to another agent, which must hear nothing more.
	connection_close(&connection, request->body_case == PB__FROM_HOST__BODY_RESUME
					      ? FAREWELL_LEAVE
					      : FAREWELL_QUIT);
	console->status(console, NULL);
	return err;
}

struct err *errand_to_agent(struct ticket *ticket, const Pb__Command *command,
			    struct console *console, struct parcel *parcel,
			    const Pb__FromAgent **answer)
{
	Pb__Ticket proof = ticket_message(ticket);
	Pb__Command numbered = *command;
	Pb__Resume resume = PB__RESUME__INIT;
	Pb__FromHost request = PB__FROM_HOST__INIT;
	numbered.id = ticket->controller;
	resume.ticket = &proof;
	resume.command = &numbered;
	request.body_case = PB__FROM_HOST__BODY_RESUME;
	request.resume = &resume;
	TRY(ask(&ticket->route, &request, console, parcel, answer));
	bool fits = (*answer)->body_case == PB__FROM_AGENT__BODY_STATUS ||
		    (*answer)->body_case == PB__FROM_AGENT__BODY_REFUSAL;
	return fits ? NULL
		    : connection_nonsense(target_name(&ticket->route.target), "a wrong answer");
}

struct err *errand_clean(struct route *route, struct console *console, Pb__Cleaned *tally)
{
	SCOPED_PARCEL struct parcel parcel = { 0 };
	const Pb__FromAgent *answer = NULL;
	Pb__FromHost request = PB__FROM_HOST__INIT;
	request.body_case = PB__FROM_HOST__BODY_CLEAN;
	request.clean = !route->install_dir;
	TRY(ask(route, &request, console, &parcel, &answer));
	if (!answer || answer->body_case != PB__FROM_AGENT__BODY_CLEANED)
		return connection_nonsense(target_name(&route->target), "a wrong answer");
	tally->files = answer->cleaned->files;
	tally->bytes = answer->cleaned->bytes;
	tally->collections = answer->cleaned->collections;
	return NULL;
}

struct fetching {
	struct fetcher *fetcher;
	const char *target;
};

static struct err *reply_take(void *context, const Pb__FromAgent *message)
{
	const struct fetching *fetching = context;
	if (message->body_case != PB__FROM_AGENT__BODY_FILE)
		return connection_nonsense(fetching->target, "a wrong answer");
	fetcher_reply(fetching->fetcher, message->file);
	return NULL;
}

static struct err *files_await(struct connection *connection, struct fetcher *fetcher,
			       struct console *console)
{
	Pb__Ack ack = PB__ACK__INIT;
	Pb__FromHost message = PB__FROM_HOST__INIT;
	message.body_case = PB__FROM_HOST__BODY_ACK;
	message.ack = &ack;
	fetcher_resume(fetcher);
	for (uint64_t shown_ns = clock_now_ns(); !fetcher_is_idle(fetcher);) {
		TRY(connection_await(connection));
		TRY(connection_take_all(connection, reply_take,
					&(struct fetching){ fetcher, connection->name }));
		if (ack.link_bytes < connection->link.taken_bytes) {
			ack.link_bytes = connection->link.taken_bytes;
			link_send(&connection->link, &message.base);
		}
		if (clock_now_ns() - shown_ns >= STATUS_INTERVAL_NS) {
			progress_show_fetching(console, fetcher);
			shown_ns = clock_now_ns();
		}
	}
	return MEM_TAKE(fetcher->failure);
}

struct err *errand_fetch(struct route *route, const struct str_vec *paths,
			 const struct result *result, struct search *search,
			 struct receipt *receipt, struct console *console)
{
	struct connection_options options;
	struct connection connection;
	SCOPED(fetcher_deinit) struct fetcher fetcher;
	fetcher_init(&fetcher, (struct fetch_context){ &connection.link, result, receipt, search },
		     console);
	for (size_t i = 0; i < paths->len; i++)
		fetcher_want_path(&fetcher, (uint32_t)i + 1, paths->at[i]);
	TRY(route_options(route, &options));
	struct err *err = connection_open(&connection, &options, console);
	if (!err)
		err = files_await(&connection, &fetcher, console);
	connection_close(&connection, FAREWELL_QUIT);
	console->status(console, NULL);
	return err;
}
