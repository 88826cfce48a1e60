#include "host/session/conversation.h"

#include <signal.h>

#include "host/base/text.h"
#include "host/session/progress.h"
#include "sonde/clock.h"
#include "sonde/limits.h"

#define STATUS_INTERVAL_MS 100
#define RECEIPT_INTERVAL_NS (200 * NS_PER_MS)
#define BEGIN_LIMIT_S 60
#define SHARE_INTERVAL_NS (50 * NS_PER_MS)
#define SHARE_PATIENCE_NS (10 * NS_PER_S)

void conversation_resume(struct session *session)
{
	Pb__Ticket ticket = ticket_message(session->setup.ticket);
	Pb__Resume resume = PB__RESUME__INIT;
	Pb__FromHost message = PB__FROM_HOST__INIT;
	resume.ticket = &ticket;
	PB_SET(&resume, stream_bytes, session->intake.bytes);
	if (session->is_controller)
		PB_SET(&resume, output_bytes, session->stdio.output_received);
	message.body_case = PB__FROM_HOST__BODY_RESUME;
	message.resume = &resume;
	session->stdio.linked = session->finished = false;
	link_send(session->link, &message.base);
}

static struct err *resumed(struct session *session, const Pb__FromAgent *message)
{
	if (message->body_case == PB__FROM_AGENT__BODY_REFUSAL) {
		session->agent_waits = message->refusal->cause != PB__REFUSAL__CAUSE__GONE;
		return lifeline_refused(&session->lifeline, message->refusal->cause);
	}
	TRY(connection_failure(session->setup.connection, message));
	if (message->body_case != PB__FROM_AGENT__BODY_RESUMED)
		return connection_nonsense(session->setup.connection->name, "a wrong answer");
	stdio_relay_resume(&session->stdio, message->resumed, !session->is_controller);
	fetcher_resume(&session->fetcher);
	session->lifeline.joined = session->is_controller = true;
	session->desk.first_sent = false;
	session->setup.receipt->reconnections++;
	str_replace(&session->setup.receipt->failure, NULL);
	return NULL;
}

static struct err *dispatch(struct session *session, const Pb__FromAgent *message,
			    struct cursor frame)
{
	const char *name = session->setup.connection->name;
	switch (message->body_case) {
	case PB__FROM_AGENT__BODY_RECORD:
		if (message->record->body_case == PB__RECORD__BODY_BEGIN)
			progress_begin(&session->setup);
		return intake_store(&session->intake, message->record, frame);
	case PB__FROM_AGENT__BODY_OUTPUT:
		return stdio_relay_output(&session->stdio, message->output, frame.left)
			       ? NULL
			       : connection_nonsense(name, "output that was not asked for");
	case PB__FROM_AGENT__BODY_INPUT_WRITTEN:
		stdio_relay_input_written(&session->stdio, message->input_written);
		return NULL;
	case PB__FROM_AGENT__BODY_FILE:
		fetcher_reply(&session->fetcher, message->file);
		return NULL;
	case PB__FROM_AGENT__BODY_STATUS:
		desk_answered(&session->desk, message->status);
		return NULL;
	case PB__FROM_AGENT__BODY_FAILURE:
		return connection_failure(session->setup.connection, message);
	case PB__FROM_AGENT__BODY_FINISHED:
		session->finished = true;
		return NULL;
	case PB__FROM_AGENT__BODY_CLOCK:
		if (session->setup.fellowship && session->setup.fellowship->gauge)
			clock_gauge_answered(session->setup.fellowship->gauge, message->clock);
		return NULL;
	case PB__FROM_AGENT__BODY_HEARTBEAT:
		return NULL;
	default:
		return connection_nonsense(name, "a message that has no place here");
	}
}

static bool is_done(const struct session *session)
{
	return (session->finished && fetcher_is_idle(&session->fetcher)) ||
	       session->desk.cancelled || session_has_detached(session);
}

static struct err *receive(struct session *session)
{
	struct connection *connection = session->setup.connection;
	connection_exchange(connection);
	while (!is_done(session)) {
		SCOPED_PARCEL struct parcel parcel = { 0 };
		const Pb__FromAgent *message;
		struct cursor frame;
		TRY(connection_receive(connection, &parcel, &message, &frame));
		if (!message)
			break;
		TRY(session->lifeline.joined ? dispatch(session, message, frame)
					     : resumed(session, message));
	}
	return NULL;
}

// It is the host's heartbeat too.
static void acknowledge(struct session *session, uint64_t now_ns)
{
	Pb__Ack *ack = &session->acknowledged;
	if (session->link->out.len > FRAME_MAX_BYTES ||
	    (ack->link_bytes == session->link->taken_bytes &&
	     ack->output_bytes == session->stdio.output_written &&
	     now_ns - session->acknowledged_ns < LINK_HEARTBEAT_MS * NS_PER_MS))
		return;
	Pb__FromHost message = PB__FROM_HOST__INIT;
	ack->stream_bytes = session->intake.bytes;
	ack->output_bytes = session->stdio.output_written;
	ack->link_bytes = session->link->taken_bytes;
	session->acknowledged_ns = now_ns;
	message.body_case = PB__FROM_HOST__BODY_ACK;
	message.ack = ack;
	link_send(session->link, &message.base);
}

static void interrupt(struct session *session)
{
	uint8_t signal;
	if (read(session->setup.interrupt_fd, &signal, 1) != 1)
		return;
	desk_stop(&session->desk, signal == SIGINT ? PB__STOP_REASON__STOP_INTERRUPTED
						   : PB__STOP_REASON__STOP_REQUESTED);
	console_note(session->setup.console,
		     "stopping, and saving the result; interrupt again to leave at once");
}

static void status_show(struct session *session, uint64_t now_ns)
{
	if (now_ns - session->status_ns < STATUS_INTERVAL_MS * NS_PER_MS)
		return;
	session->status_ns = now_ns;
	progress_show(session->setup.console, &session->intake, session->lifeline.troubled,
		      now_ns - session->started_ns);
}

struct err *conversation_save_receipt(struct session *session)
{
	struct receipt *receipt = session->setup.receipt;
	receipt->wire_bytes = session->earlier_wire_bytes + session->lifeline.earlier_bytes +
			      session->link->received_bytes;
	receipt->stream_bytes = session->intake.bytes;
	receipt->samples = session->intake.samples;
	session->fetcher.receipt_changed = false;
	session->receipt_ns = clock_now_ns();
	return receipt_save(receipt, session->setup.result);
}

static struct err *link_tend(struct session *session, uint64_t now_ns)
{
	bool replaced;
	// Before the first record there is nothing to lose, and the agent may just be broken. In a
	// fleet it has answered by then, and may just be busy.
	bool is_proven = session->intake.begun || session->setup.fellowship;
	session->lifeline.patience_ns =
		MIN(session->patience_ns, is_proven ? UINT64_MAX : NS_PER_S);
	struct err *err = lifeline_step(&session->lifeline, &replaced);
	if (err) {
		session->agent_waits = session->lifeline.refused || session->setup.ticket->detached;
		return err;
	}
	if (replaced)
		conversation_resume(session);
	if (!session->intake.begun && now_ns - session->started_ns > BEGIN_LIMIT_S * NS_PER_S)
		return connection_nonsense(session->setup.connection->name, "no data for a minute");
	if (session->lifeline.joined) {
		if (!session->fetcher.linked &&
		    (session->intake.ended ||
		     now_ns - session->started_ns >= session->setup.fetch_delay_ns))
			fetcher_resume(&session->fetcher);
		desk_send(&session->desk, session->link);
		acknowledge(session, now_ns);
	}
	if (session->desk.orders.len && !lifeline_is_sound(&session->lifeline)) {
		SCOPED_FREE char *excuse = str_format("the link to %s is down, after %s samples",
						      session->setup.connection->name,
						      text_count(session->intake.samples).text);
		desk_excuse(&session->desk, excuse);
	}
	link_flush(session->link);
	return NULL;
}

static void fellowship_tend(struct session *session, uint64_t now_ns)
{
	struct fellowship *fellowship = session->setup.fellowship;
	bool linked = session->lifeline.joined && !session->lifeline.troubled;
	fellowship->turn(fellowship, session);
	if (fellowship->gauge && linked && !session->intake.ended)
		clock_gauge_step(fellowship->gauge, session->link);
	if (!session->intake.ended)
		session->ended_ns = now_ns;
	if (now_ns - session->shared_ns < SHARE_INTERVAL_NS)
		return;
	session->shared_ns = now_ns;
	fetcher_share(&session->fetcher, !linked ? SHARE_UNABLE
					 : now_ns - session->ended_ns < SHARE_PATIENCE_NS
						 ? SHARE_IN_TURN
						 : SHARE_OVERDUE);
}

struct err *conversation_run(struct session *session)
{
	struct fellowship *fellowship = session->setup.fellowship;
	for (session->ended_ns = session->started_ns;;) {
		struct pollfd fds[4 + DESK_WATCHES + STDIO_RELAY_WATCHES] = {
			{ .fd = session->setup.interrupt_fd, .events = POLLIN },
			{ .fd = fellowship ? fellowship->fd : -1, .events = POLLIN },
		};
		struct pollfd *stdio_fds = fds + 4 + DESK_WATCHES;
		session->stdio.input_open &= !session->intake.ended;
		link_watch(session->link, fds + 2);
		desk_watch(&session->desk, fds + 4);
		stdio_relay_watch(&session->stdio, stdio_fds);
		poll(fds, ARRAY_LEN(fds), STATUS_INTERVAL_MS);
		if (fds[0].revents)
			interrupt(session);
		desk_listen(&session->desk, fds + 4);
		TRY(receive(session));
		if (is_done(session)) {
			if (fellowship)
				fellowship->turn(fellowship, session);
			if (session->finished)
				acknowledge(session, clock_now_ns());
			return NULL;
		}
		stdio_relay_step(&session->stdio, stdio_fds);
		uint64_t now_ns = clock_now_ns();
		if (fellowship)
			fellowship_tend(session, now_ns);
		TRY(link_tend(session, now_ns));
		status_show(session, now_ns);
		// The stream matters more: if the disk is really full, that write fails next.
		if (session->fetcher.receipt_changed &&
		    now_ns - session->receipt_ns >= RECEIPT_INTERVAL_NS)
			err_destroy(conversation_save_receipt(session));
	}
}
