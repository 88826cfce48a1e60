#include "host/session/session.h"

#include "host/session/conversation.h"
#include "sonde/clock.h"

static struct err *collect(struct session *session)
{
	const struct session_setup *setup = &session->setup;
	if (setup->launch) {
		TRY(intake_create(&session->intake));
		TRY(ticket_save(setup->ticket, setup->result));
		session->lifeline.joined = session->is_controller = session->stdio.linked = true;
		if (!setup->fetch_delay_ns)
			fetcher_resume(&session->fetcher);
		launch_start(setup->connection, setup->launch, setup->plan, setup->ticket);
		link_flush(session->link);
		conversation_checkpoint(session);
	} else {
		session->agent_waits = true;
		TRY(intake_reopen(&session->intake, setup->receipt->stream_bytes));
		session->agent_waits = false;
		conversation_resume(session);
	}
	return conversation_run(session);
}

// The first of these is what cost the most.
static struct err *failure_choose(struct session *session, struct err *err)
{
	struct intake *intake = &session->intake;
	if (!err && intake->failure) {
		session->agent_waits = true;
		return err_new(ERR_FAILED, "%s%s", intake->failure->message,
			       session->setup.no_return
				       ? ""
				       : " ('sonde command reconnect' then gets the rest)");
	}
	if (!err)
		err = MEM_TAKE(session->agent_death);
	return err ? err : MEM_TAKE(session->fetcher.failure);
}

static struct err *receipt_finish(struct session *session, const struct err *failure)
{
	struct receipt *receipt = session->setup.receipt;
	struct intake *intake = &session->intake;
	if (failure)
		str_replace(&receipt->failure, str_dup(failure->message));
	if (intake->ending.is_known) {
		SCOPED_JSON json_t *ending =
			intake->ending_is_stored ? NULL : ending_to_json(&intake->ending);
		ending_from_json(&receipt->ending, ending);
	}
	intake_spend_reserve(intake);
	struct err *err = checkpoint_finish(&session->checkpoint, true, NULL);
	conversation_checkpoint(session);
	struct err *last = checkpoint_finish(&session->checkpoint, true, NULL);
	if (err)
		err_release(&last);
	return err ? err : last;
}

static struct err *conclude(struct session *session, struct err *err)
{
	if (session->intake.fd < 0)
		return err;
	err = failure_choose(session, err);
	struct err *saving = receipt_finish(session, err);
	session->agent_waits |= saving && session->intake.begun;
	session->agent_waits &= !session->desk.cancelled;
	if (session->finished && !session->agent_waits)
		conversation_acknowledge(session);
	bool has_left = session->finished && session->intake.ending.pending;
	if (!session->agent_waits && !has_left && !session_has_detached(session))
		unlink(session->setup.result->ticket_path);
	if (err)
		err_release(&saving);
	return err ? err : saving;
}

// The agent has not heard of the last of it, so the receipt tells the next controller.
static void output_finish(struct session *session, struct session_outcome *outcome)
{
	struct stdio_relay *stdio = &session->stdio;
	struct receipt *receipt = session->setup.receipt;
	stdio_relay_flush(stdio);
	outcome->output_fd = stdio_relay_failed_fd(stdio);
	outcome->output_errno = stdio->output_errors[outcome->output_fd];
	if (!stdio->output_written || !result_is_live(session->setup.result))
		return;
	receipt->output_bytes = stdio->output_written;
	checkpoint_start(&session->checkpoint, &session->fetcher);
	err_destroy(checkpoint_finish(&session->checkpoint, true, NULL));
}

// A local program that shares the terminal reads it itself, whichever controller there is.
static bool reads_input(const struct session_setup *setup)
{
	const struct launch *launch = setup->launch;
	if (setup->ticket->detached)
		return false;
	if (!launch)
		return setup->ticket->route.target.kind != TARGET_LOCAL;
	return launch->argv->len && !launch_shares_terminal(launch, setup->ticket);
}

struct err *session_run(const struct session_setup *setup, struct session_outcome *outcome)
{
	const struct launch *launch = setup->launch;
	struct connection *connection = setup->connection;
	struct session session = {
		.setup = *setup,
		.link = &connection->link,
		.intake = { setup->result, &session.fetcher, connection->name, .fd = -1 },
		.grace = { setup->console, setup->no_return },
		.acknowledged = PB__ACK__INIT,
		.started_ns = clock_now_ns(),
		.patience_ns = setup->ticket->patience_ns,
		.earlier_wire_bytes = setup->receipt->wire_bytes,
	};
	setup->receipt->uploaded_agent_bytes += connection->uploaded_agent_bytes;
	stdio_relay_init(&session.stdio, session.link, reads_input(setup));
	checkpoint_init(&session.checkpoint, setup->result, !setup->no_return);
	lifeline_init(&session.lifeline, connection, setup->ticket, setup->console);
	fetcher_init(&session.fetcher,
		     (struct fetch_context){ session.link, setup->result, setup->receipt,
					     setup->search,
					     launch && launch->upload ? launch->argv->at[0] : NULL,
					     setup->no_cache },
		     setup->console);
	if (setup->fellowship)
		session.fetcher.depot.turns_fd = setup->fellowship->turns_fd;
	SCOPED(err_release) struct err *deaf = desk_open(&session.desk, setup->ticket);
	if (deaf && launch)
		console_note(setup->console, "%s; Ctrl-C still stops the collection",
			     deaf->message);

	struct err *err = conclude(&session, collect(&session));
	*outcome = (struct session_outcome){
		.started = session.intake.begun,
		.detached = !err && session_has_detached(&session),
		.cancelled = session.desk.cancelled,
		.mid_line = session.stdio.mid_line,
		.has_status = session.intake.ending.has_status,
		.exit_code = ending_exit_code(&session.intake.ending),
	};
	if (!outcome->has_status && !outcome->detached)
		outcome->running_pid = session.intake.program_pid;
	desk_close(&session.desk, session.intake.stopped);
	connection_close(connection,
			 session.lifeline.troubled && !session.finished ? FAREWELL_NONE
			 : session.agent_waits || outcome->detached || !session.lifeline.joined
				 ? FAREWELL_LEAVE
				 : FAREWELL_QUIT);
	lifeline_deinit(&session.lifeline);
	output_finish(&session, outcome);
	intake_close(&session.intake);
	stdio_relay_deinit(&session.stdio);
	checkpoint_deinit(&session.checkpoint);
	err_destroy(session.agent_death);
	fetcher_deinit(&session.fetcher);
	return err;
}
