#include "host/session/session.h"

#include "host/session/conversation.h"
#include "sonde/clock.h"

static struct err *collect(struct session *session)
{
	const struct session_setup *setup = &session->setup;
	if (setup->launch) {
		TRY(intake_create(&session->intake));
		TRY(ticket_save(setup->ticket, setup->result));
		TRY(conversation_save_receipt(session));
		session->lifeline.joined = session->is_controller = session->stdio.linked = true;
		if (!setup->fetch_delay_ns)
			fetcher_resume(&session->fetcher);
		launch_start(setup->connection, setup->launch, setup->plan, setup->ticket);
	} else {
		session->agent_waits = true;
		TRY(intake_reopen(&session->intake));
		session->agent_waits = false;
		conversation_resume(session);
	}
	return conversation_run(session);
}

// With the host's disk full, the agent stops, and keeps the rest for as long as it waits.
static void write_failure_explain(struct session *session, struct err *err)
{
	desk_stop(&session->desk, PB__STOP_REASON__STOP_HOST_FAILED);
	desk_send(&session->desk, session->link);
	session->agent_waits = true;
	if (session->setup.no_return)
		return;
	str_replace(&err->message,
		    str_format("%s ('sonde command reconnect' gets the rest within %.0f s)",
			       err->message, ns_to_s(session->setup.ticket->patience_ns)));
}

static struct err *conclude(struct session *session, struct err *err)
{
	struct receipt *receipt = session->setup.receipt;
	if (session->intake.fd < 0)
		return err;
	if (err && session->intake.write_failed && session->intake.begun)
		write_failure_explain(session, err);
	if (!err)
		err = MEM_TAKE(session->fetcher.failure);
	if (err)
		str_replace(&receipt->failure, str_dup(err->message));
	intake_spend_reserve(&session->intake);
	struct err *saving = conversation_save_receipt(session);
	if (!session->agent_waits && !session_has_detached(session))
		unlink(session->setup.result->ticket_path);
	if (err)
		err_release(&saving);
	return err ? err : saving;
}

struct err *session_run(const struct session_setup *setup, struct session_outcome *outcome)
{
	const struct launch *launch = setup->launch;
	struct connection *connection = setup->connection;
	struct session session = {
		.setup = *setup,
		.link = &connection->link,
		.intake = { setup->result, &session.fetcher, connection->name, .fd = -1 },
		.stdio = { .link = &connection->link,
			   .input_open = connection->transport.stdio[0] < 0 &&
					 !setup->ticket->detached &&
					 (!launch || launch->argv->len) },
		.acknowledged = PB__ACK__INIT,
		.started_ns = clock_now_ns(),
		.patience_ns = setup->ticket->patience_ns,
		.earlier_wire_bytes = setup->receipt->wire_bytes,
	};
	setup->receipt->uploaded_agent_bytes += connection->uploaded_agent_bytes;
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
	*outcome = (struct session_outcome){ session.intake.begun,
					     !err && session_has_detached(&session),
					     session.desk.cancelled, session.stdio.mid_line,
					     session.intake.exit_code };
	intake_close(&session.intake);
	desk_close(&session.desk, session.intake.ended);
	connection_close(connection,
			 session.lifeline.troubled ? FAREWELL_NONE
			 : session.agent_waits || outcome->detached || !session.lifeline.joined
				 ? FAREWELL_LEAVE
				 : FAREWELL_QUIT);
	lifeline_deinit(&session.lifeline);
	stdio_relay_flush(&session.stdio);
	stdio_relay_deinit(&session.stdio);
	fetcher_deinit(&session.fetcher);
	return err;
}
