#include "host/session/connection.h"

#include "host/session/deploy.h"
#include "sonde/clock.h"
#include "sonde/limits.h"

#define CLOSE_PATIENCE_MS 1500
#define CLOSE_HASTE_MS 50
#define FAILURE_MAX_BYTES (8 * KIB)

void connection_wait(struct connection *connection)
{
	struct pollfd fds[2];
	link_watch(&connection->link, fds);
	poll(fds, ARRAY_LEN(fds), 1000);
	size_t unsent = connection->link.out.len;
	connection_exchange(connection);
	if (connection->link.out.len < unsent)
		connection->heard_ns = clock_now_ns();
}

static struct err *hello_await(struct connection *connection)
{
	const Pb__FromAgent *message = NULL;
	struct cursor frame;
	for (;;) {
		TRY(connection_receive(connection, &connection->hello, &message, &frame));
		if (message)
			break;
		TRY(connection_await(connection));
	}
	if (message->body_case != PB__FROM_AGENT__BODY_HELLO ||
	    message->hello->protocol != PROTOCOL_VERSION)
		return err_new(ERR_FAILED,
			       "the agent on %s speaks another protocol; use the agent that came "
			       "with this sonde",
			       connection->name);
	connection->facts = (struct facts){ message->hello->facts, message->hello->n_facts };
	connection->agent_path = message->hello->path;
	connection->link.taken_bytes = 0;
	return NULL;
}

struct err *connection_open(struct connection *connection, const struct connection_options *options,
			    struct console *console)
{
	*connection = (struct connection){ .name = target_name(options->target),
					   .transport = { .fd = -1, .error_fd = -1 },
					   .link.closed = true };
	TRY(deploy(connection, options, console));
	TRY(hello_await(connection));
	connection->series = options->series;
	return NULL;
}

struct err *connection_renew(struct connection *connection,
			     const struct connection_options *options, struct console *console)
{
	connection_close(connection, FAREWELL_QUIT);
	if (connection->series) {
		SCOPED(err_release) struct err *err = deploy_next(connection);
		if (!err)
			return hello_await(connection);
		connection_close(connection, FAREWELL_NONE);
	}
	return connection_open(connection, options, console);
}

void connection_close(struct connection *connection, enum farewell farewell)
{
	Pb__FromHost message = PB__FROM_HOST__INIT;
	message.body_case = PB__FROM_HOST__BODY_QUIT;
	message.quit = true;
	if (connection->hello.message && farewell == FAREWELL_QUIT)
		link_send(&connection->link, &message.base);
	link_flush(&connection->link);
	parcel_deinit(&connection->hello);
	connection->series &= farewell == FAREWELL_QUIT && !connection->link.closed;
	if (connection->series)
		return;
	transport_close(&connection->transport,
			farewell == FAREWELL_NONE ? CLOSE_HASTE_MS : CLOSE_PATIENCE_MS);
	link_deinit(&connection->link);
}

void connection_exchange(struct connection *connection)
{
	uint64_t before = connection->link.received_bytes;
	link_exchange(&connection->link);
	if (connection->link.received_bytes > before)
		connection->heard_ns = clock_now_ns();
}

struct err *connection_receive(struct connection *connection, struct parcel *parcel,
			       const Pb__FromAgent **message, struct cursor *frame_bytes)
{
	struct frame frame;
	enum frame_state state = link_take(&connection->link, &frame);
	*message = state == FRAME_READY
			   ? parcel_unpack(parcel, &pb__from_agent__descriptor, frame.body)
			   : NULL;
	if (*message) {
		*frame_bytes = cursor_over(frame.body.at - FRAME_HEADER_BYTES, frame.bytes);
		return NULL;
	}
	if (state == FRAME_NEED_MORE)
		return NULL;
	return connection_nonsense(connection->name, state == FRAME_READY
							     ? "a message that cannot be read"
							     : "a damaged or oversized frame");
}

struct err *connection_nonsense(const char *target, const char *what)
{
	return err_new(
		ERR_FAILED,
		"%s sent data that is not the agent's (%s); check that nothing else writes to "
		"the session's output, and use the agent that came with this sonde",
		target, what);
}

struct err *connection_failure(const struct connection *connection, const Pb__FromAgent *message)
{
	if (message->body_case != PB__FROM_AGENT__BODY_FAILURE)
		return NULL;
	SCOPED_FREE char *text =
		str_from(message->failure.data, MIN(message->failure.len, FAILURE_MAX_BYTES));
	return err_new(ERR_FAILED, "on %s: %s", connection->name, text);
}

struct err *connection_take_all(struct connection *connection,
				struct err *(*take)(void *context, const Pb__FromAgent *message),
				void *context)
{
	for (;;) {
		SCOPED_PARCEL struct parcel parcel = { 0 };
		const Pb__FromAgent *message;
		struct cursor frame;
		TRY(connection_receive(connection, &parcel, &message, &frame));
		if (!message)
			return NULL;
		TRY(connection_failure(connection, message));
		if (take && message->body_case != PB__FROM_AGENT__BODY_HEARTBEAT)
			TRY(take(context, message));
	}
}

static struct err *closed_early(const struct connection *connection)
{
	SCOPED_FREE char *complaint = transport_complaint(&connection->transport);
	return err_new(ERR_LINK,
		       "the connection to %s closed early%s%s%s; check the link, and whether the "
		       "agent was killed",
		       connection->name, *complaint ? " (" : "", complaint, *complaint ? ")" : "");
}

static struct err *silence_check(const struct connection *connection)
{
	if (clock_now_ns() - connection->heard_ns <= CONNECTION_SILENCE_LIMIT_S * NS_PER_S)
		return NULL;
	return err_new(ERR_LINK,
		       "%s has been silent for %d s; check the link, and that the machine is up",
		       connection->name, CONNECTION_SILENCE_LIMIT_S);
}

struct err *connection_check(const struct connection *connection)
{
	return connection->link.closed ? closed_early(connection) : silence_check(connection);
}

struct err *connection_await(struct connection *connection)
{
	if (connection->link.closed)
		return closed_early(connection);
	connection_wait(connection);
	return silence_check(connection);
}
