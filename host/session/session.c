#include "host/session/session.h"

#include <signal.h>
#include <sys/file.h>

#include "host/base/text.h"
#include "host/session/fetch.h"
#include "host/session/stdio_relay.h"
#include "sonde/clock.h"

#define STATUS_INTERVAL_MS 100
#define RECEIPT_INTERVAL_NS (200 * NS_PER_MS)

struct session {
	struct session_setup setup;
	struct session_outcome *outcome;
	struct link *link;
	struct fetcher fetcher;
	struct stdio_relay stdio;
	int stream_fd;
	uint64_t stream_bytes;
	Pb__Ack acknowledged;
	bool stopping, ended, finished;
	uint64_t started_ns, status_ns, receipt_ns;
	uint64_t samples, lost;
};

static struct err *record_store(struct session *session, const Pb__Record *record,
				struct cursor frame)
{
	if (!io_write_all(session->stream_fd, frame.at, frame.left))
		return err_os(errno, "write %s", session->setup.result->stream_path);
	session->stream_bytes += frame.left;
	session->outcome->started = true;
	switch (record->body_case) {
	case PB__RECORD__BODY_CHUNK:
		session->samples += record->chunk->samples;
		break;
	case PB__RECORD__BODY_FILE:
		return fetcher_want(&session->fetcher, record->file);
	case PB__RECORD__BODY_COUNTERS:
		session->lost = record->counters->ring_lost + record->counters->spool_lost;
		break;
	case PB__RECORD__BODY_END:
		session->ended = true;
		session->stdio.input_open = false;
		session->outcome->exit_code =
			(int)((record->end->has_exit_signal ? 128 + record->end->exit_signal
							    : record->end->exit_code) &
			      0xff);
		break;
	default:
		break;
	}
	return NULL;
}

static struct err *dispatch(struct session *session, const Pb__FromAgent *message,
			    struct cursor frame)
{
	switch (message->body_case) {
	case PB__FROM_AGENT__BODY_RECORD:
		return record_store(session, message->record, frame);
	case PB__FROM_AGENT__BODY_OUTPUT:
		return stdio_relay_output(&session->stdio, message->output);
	case PB__FROM_AGENT__BODY_INPUT_WRITTEN:
		session->stdio.input_written =
			MIN(message->input_written, session->stdio.input_sent);
		return NULL;
	case PB__FROM_AGENT__BODY_FILE:
		return fetcher_reply(&session->fetcher, message->file);
	case PB__FROM_AGENT__BODY_FAILURE:
		return err_new(ERR_FAILED, "on %s: %.*s", session->setup.connection->name,
			       (int)MIN(message->failure.len, 8 * KIB),
			       message->failure.len ? (const char *)message->failure.data : "");
	case PB__FROM_AGENT__BODY_FINISHED:
		session->finished = true;
		return NULL;
	default:
		return NULL;
	}
}

static bool is_done(const struct session *session)
{
	return session->finished && fetcher_is_idle(&session->fetcher);
}

static struct err *receive(struct session *session)
{
	struct connection *connection = session->setup.connection;
	connection_exchange(connection);
	TRY(connection_check_alive(connection));
	while (!is_done(session)) {
		SCOPED_PARCEL struct parcel parcel = { 0 };
		const Pb__FromAgent *message;
		struct cursor frame;
		TRY(connection_receive(connection, &parcel, &message, &frame));
		if (!message)
			break;
		TRY(dispatch(session, message, frame));
	}
	return NULL;
}

static void acknowledge(struct session *session)
{
	Pb__Ack *ack = &session->acknowledged;
	if (ack->stream_bytes == session->stream_bytes &&
	    ack->output_bytes == session->stdio.output_written)
		return;
	Pb__FromHost message = PB__FROM_HOST__INIT;
	ack->stream_bytes = session->stream_bytes;
	ack->output_bytes = session->stdio.output_written;
	message.body_case = PB__FROM_HOST__BODY_ACK;
	message.ack = ack;
	link_send(session->link, &message.base);
}

static struct err *interrupt(struct session *session)
{
	uint8_t signal;
	if (read(session->setup.interrupt_fd, &signal, 1) != 1)
		return NULL;
	if (session->stopping) {
		session->outcome->abandoned = true;
		return err_new(ERR_FAILED, "a second interrupt cut the transfer short; run the "
					   "collection again for the rest");
	}
	Pb__FromHost message = PB__FROM_HOST__INIT;
	message.body_case = PB__FROM_HOST__BODY_STOP;
	message.stop = signal == SIGINT ? PB__STOP_REASON__STOP_INTERRUPTED
					: PB__STOP_REASON__STOP_REQUESTED;
	link_send(session->link, &message.base);
	session->stopping = true;
	console_note(session->setup.console,
		     "stopping, and saving the result; interrupt again to leave at once");
	return NULL;
}

static void status_show(struct session *session)
{
	const struct fetcher *fetcher = &session->fetcher;
	uint64_t now_ns = clock_now_ns();
	if (now_ns - session->status_ns < STATUS_INTERVAL_MS * NS_PER_MS)
		return;
	session->status_ns = now_ns;
	if (session->ended && !fetcher_is_idle(fetcher)) {
		SCOPED_FREE char *detail =
			str_format("%s of %s  %s", text_bytes(fetcher->received_bytes).text,
				   text_bytes(fetcher->wanted_bytes).text,
				   fetcher->current ? path_base(fetcher->current) : "");
		console_progress(session->setup.console, "fetching binaries",
				 fetcher->received_bytes, fetcher->wanted_bytes, detail);
	} else if (!session->ended) {
		console_status(session->setup.console,
			       "collecting on %s  %.1f s  %s samples  %s lost  %s  Ctrl-C stops",
			       session->setup.connection->name,
			       ns_to_s(now_ns - session->started_ns),
			       text_count(session->samples).text, text_count(session->lost).text,
			       text_bytes(session->stream_bytes).text);
	}
}

static struct err *receipt_write(struct session *session)
{
	session->setup.receipt->wire_bytes = session->link->received_bytes;
	session->fetcher.receipt_changed = false;
	session->receipt_ns = clock_now_ns();
	return receipt_save(session->setup.receipt, session->setup.result);
}

static struct err *converse(struct session *session)
{
	while (!is_done(session)) {
		struct pollfd fds[3 + STDIO_RELAY_WATCHES] = { { .fd = session->setup.interrupt_fd,
								 .events = POLLIN } };
		link_watch(session->link, fds + 1);
		stdio_relay_watch(&session->stdio, fds + 3);
		poll(fds, ARRAY_LEN(fds), STATUS_INTERVAL_MS);
		if (fds[0].revents)
			TRY(interrupt(session));
		TRY(receive(session));
		stdio_relay_step(&session->stdio, fds + 3);
		acknowledge(session);
		link_flush(session->link);
		status_show(session);
		if (session->fetcher.receipt_changed &&
		    clock_now_ns() - session->receipt_ns >= RECEIPT_INTERVAL_NS)
			TRY(receipt_write(session));
	}
	return NULL;
}

static struct err *collect(struct session *session)
{
	const struct session_setup *setup = &session->setup;
	session->stream_fd = open(setup->result->stream_path,
				  O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0666);
	if (session->stream_fd < 0)
		return err_os(errno, "write %s", setup->result->stream_path);
	flock(session->stream_fd, LOCK_EX | LOCK_NB); // tells readers that the stream still grows
	launch_start(setup->connection, setup->launch, setup->plan);
	session->started_ns = session->receipt_ns = clock_now_ns();
	return converse(session);
}

struct err *session_run(const struct session_setup *setup, struct session_outcome *outcome)
{
	struct link *link = &setup->connection->link;
	struct session session = {
		.setup = *setup,
		.outcome = outcome,
		.link = link,
		.stdio = { .link = link, .input_open = setup->connection->transport.stdio[0] < 0 },
		.acknowledged = PB__ACK__INIT,
	};
	const char *uploaded = setup->launch->upload ? setup->launch->argv->at[0] : NULL;
	*outcome = (struct session_outcome){ 0 };
	setup->receipt->uploaded_agent_bytes = setup->connection->uploaded_agent_bytes;
	fetcher_init(&session.fetcher,
		     (struct fetch_context){ link, setup->result, setup->receipt, setup->search,
					     uploaded },
		     setup->console);

	struct err *err = collect(&session);
	if (err)
		setup->receipt->failure = str_dup(err->message);
	struct err *saving = receipt_write(&session);
	if (err)
		err_release(&saving);
	if (!outcome->abandoned)
		stdio_relay_flush(&session.stdio);
	outcome->mid_line = session.stdio.mid_line;

	fd_release(&session.stream_fd);
	stdio_relay_deinit(&session.stdio);
	fetcher_deinit(&session.fetcher);
	return err ? err : saving;
}
