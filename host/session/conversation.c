#include "host/session/conversation.h"

#include <sys/wait.h>

#include "host/base/text.h"
#include "host/session/progress.h"
#include "sonde/clock.h"
#include "sonde/limits.h"

#define STATUS_INTERVAL_MS 100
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
	else
		PB_SET(&resume, earlier_output_bytes, session->setup.receipt->output_bytes);
	message.body_case = PB__FROM_HOST__BODY_RESUME;
	message.resume = &resume;
	session->stdio.linked = session->finished = false;
	link_send(session->link, &message.base);
}

static struct err *agent_death(const struct session *session, int status)
{
	if (!status)
		return err_new(ERR_FAILED,
			       "on %s, a signal told the agent to leave; see who sent it",
			       session->setup.connection->name);
	SCOPED_FREE char *name = signal_name((uint32_t)WTERMSIG(status));
	SCOPED_FREE char *how =
		WIFSIGNALED(status)
			? str_format("was killed by signal %d, %s", WTERMSIG(status), name)
			: str_format("exited with status %d", WEXITSTATUS(status));
	return err_new(ERR_FAILED,
		       "on %s, the agent %s; see whether it ran out of memory, or who ended it",
		       session->setup.connection->name, how);
}

static struct err *refused(struct session *session, Pb__Refusal__Cause cause)
{
	session->agent_waits = cause != PB__REFUSAL__CAUSE__GONE;
	if (session->agent_waits || !session->intake.stopped || !fetcher_is_idle(&session->fetcher))
		return lifeline_refused(&session->lifeline, cause);
	if (session->intake.ending.pending)
		console_note(session->setup.console,
			     "warning: the agent on %s is gone, so how the program ended is not "
			     "known; the profile is whole",
			     session->setup.connection->name);
	session->agent_is_gone = true;
	return NULL;
}

static struct err *resumed(struct session *session, const Pb__FromAgent *message)
{
	if (message->body_case == PB__FROM_AGENT__BODY_REFUSAL)
		return refused(session, message->refusal->cause);
	TRY(connection_failure(session->setup.connection, message));
	if (message->body_case != PB__FROM_AGENT__BODY_RESUMED)
		return connection_nonsense(session->setup.connection->name, "a wrong answer");
	stdio_relay_resume(&session->stdio, message->resumed, !session->is_controller);
	fetcher_resume(&session->fetcher);
	session->lifeline.joined = session->is_controller = true;
	session->desk.first_sent = false;
	session->setup.receipt->reconnections++;
	str_replace(&session->setup.receipt->failure, NULL);
	if (message->resumed->has_agent_status && !session->agent_death &&
	    !(session->intake.ending_is_stored && fetcher_is_idle(&session->fetcher)))
		session->agent_death = agent_death(session, (int)message->resumed->agent_status);
	if (session->leaving)
		desk_request(&session->desk, &(struct stop_request){ .leaves = true });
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
		session->finished &= !desk_answered(&session->desk, message->status);
		return NULL;
	case PB__FROM_AGENT__BODY_END:
		intake_note_end(&session->intake, message->end);
		return NULL;
	case PB__FROM_AGENT__BODY_OUTPUT_DROPPED:
		session->setup.receipt->dropped_output_bytes = message->output_dropped;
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
	if (session->agent_is_gone || session_has_detached(session))
		return true;
	return session->finished && !session->desk.orders.len &&
	       (session->desk.cancelled || fetcher_is_idle(&session->fetcher));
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

void conversation_acknowledge(struct session *session)
{
	Pb__Ack *ack = &session->acknowledged;
	Pb__FromHost message = PB__FROM_HOST__INIT;
	ack->stream_bytes =
		session->checkpoint.syncs ? session->checkpoint.safe_bytes : session->intake.bytes;
	ack->output_bytes = session->stdio.output_written;
	ack->link_bytes = session->link->taken_bytes;
	session->acknowledged_ns = clock_now_ns();
	message.body_case = PB__FROM_HOST__BODY_ACK;
	message.ack = ack;
	link_send(session->link, &message.base);
}

// It is the host's heartbeat too.
static bool acknowledgement_is_due(const struct session *session, uint64_t now_ns)
{
	const Pb__Ack *ack = &session->acknowledged;
	return session->link->out.len <= FRAME_MAX_BYTES &&
	       (ack->link_bytes != session->link->taken_bytes ||
		ack->output_bytes != session->stdio.output_written ||
		now_ns >= session->acknowledged_ns + LINK_HEARTBEAT_MS * NS_PER_MS);
}

struct run_state conversation_state(const struct session *session)
{
	const struct intake *intake = &session->intake;
	return (struct run_state){ intake->ending.has_status ? 0 : intake->program_pid,
				   intake->ending.pending && !session->leaving };
}

void conversation_request(struct session *session, const struct stop_request *request)
{
	struct stop_request own = *request;
	own.reached_group &= session->setup.launch &&
			     launch_shares_terminal(session->setup.launch, session->setup.ticket);
	desk_request(&session->desk, &own);
	session->leaving |= request->leaves;
}

static void interrupt(struct session *session)
{
	struct stop_source *source = session->setup.stop_source;
	struct stop_request request;
	if (source->take(source, conversation_state(session), &request))
		conversation_request(session, &request);
}

static void status_show(struct session *session, uint64_t now_ns)
{
	if (now_ns - session->status_ns < STATUS_INTERVAL_MS * NS_PER_MS)
		return;
	session->status_ns = now_ns;
	progress_show(session->setup.console, &session->intake, session->lifeline.troubled,
		      now_ns - session->started_ns);
}

void conversation_checkpoint(struct session *session)
{
	struct receipt *receipt = session->setup.receipt;
	const struct intake *intake = &session->intake;
	receipt->wire_bytes = session->earlier_wire_bytes + session->lifeline.earlier_bytes +
			      session->link->received_bytes;
	receipt->stream_bytes = intake->bytes;
	receipt->samples = intake->samples;
	checkpoint_start(&session->checkpoint, &session->fetcher);
}

// When the data cannot be stored, the sampling ends, and the agent keeps the rest.
static void storage_tend(struct session *session)
{
	struct intake *intake = &session->intake;
	struct err *err = checkpoint_finish(&session->checkpoint, false,
					    session->lifeline.joined ? session->link : NULL);
	if (intake->failure)
		err_destroy(err);
	else
		intake->failure = err;
	if (!intake->failure &&
	    checkpoint_is_due(&session->checkpoint, &session->fetcher, intake->bytes))
		conversation_checkpoint(session);
	if (!intake->failure || session->failure_told)
		return;
	session->failure_told = true;
	desk_request(&session->desk,
		     &(struct stop_request){ true, PB__STOP_REASON__STOP_HOST_FAILED });
	if (conversation_state(session).program_pid)
		console_note(session->setup.console,
			     "warning: the data ends early, and the program runs on: %s",
			     intake->failure->message);
}

static void program_tend(struct session *session)
{
	int failed_fd = stdio_relay_failed_fd(&session->stdio);
	if (failed_fd && !session->output_failure_told && !session->intake.stopped)
		console_note(session->setup.console,
			     "warning: the program runs on, but the rest of its %s is dropped: %s",
			     failed_fd == STDOUT_FILENO ? "stdout" : "stderr",
			     strerror(session->stdio.output_errors[failed_fd]));
	session->output_failure_told = failed_fd;
	session->stdio.input_open &= !intake_has_ended(&session->intake) && !session->leaving;
	if (session->lifeline.joined && !session->leaving &&
	    grace_step(&session->grace, &session->intake))
		conversation_request(session, &(struct stop_request){ .leaves = true });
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
		session->agent_waits = session->intake.begun;
		return err;
	}
	if (replaced)
		conversation_resume(session);
	if (!session->intake.begun && now_ns - session->started_ns > BEGIN_LIMIT_S * NS_PER_S)
		return connection_nonsense(session->setup.connection->name, "no data for a minute");
	if (session->lifeline.joined) {
		if (!session->fetcher.linked &&
		    (session->intake.stopped ||
		     now_ns - session->started_ns >= session->setup.fetch_delay_ns))
			fetcher_resume(&session->fetcher);
		desk_send(&session->desk, session->link, session->intake.begun_ns);
		if (acknowledgement_is_due(session, now_ns))
			conversation_acknowledge(session);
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
	if (fellowship->gauge && linked && !session->intake.stopped)
		clock_gauge_step(fellowship->gauge, session->link);
	if (!session->intake.stopped)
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
	struct stop_source *stop_source = session->setup.stop_source;
	for (session->ended_ns = session->started_ns;;) {
		struct pollfd fds[5 + DESK_WATCHES + STDIO_RELAY_WATCHES] = {
			{ .fd = stop_source ? stop_source->fd : -1, .events = POLLIN },
			{ .fd = fellowship ? fellowship->fd : -1, .events = POLLIN },
			{ .fd = session->checkpoint.async.fd, .events = POLLIN },
		};
		struct pollfd *stdio_fds = fds + 5 + DESK_WATCHES;
		link_watch(session->link, fds + 3);
		desk_watch(&session->desk, fds + 5);
		stdio_relay_watch(&session->stdio, stdio_fds);
		poll(fds, ARRAY_LEN(fds), STATUS_INTERVAL_MS);
		desk_listen(&session->desk, fds + 5);
		TRY(receive(session));
		// Only now: the signal may be what has just ended the program.
		if (stop_source)
			interrupt(session);
		uint64_t now_ns = clock_now_ns();
		if (fellowship)
			fellowship_tend(session, now_ns);
		if (is_done(session))
			return NULL;
		program_tend(session);
		stdio_relay_step(&session->stdio, stdio_fds);
		storage_tend(session);
		TRY(link_tend(session, now_ns));
		status_show(session, now_ns);
	}
}
