// The middle of a session: the loop that takes the agent's messages, answers them, and tends the
// link.
#pragma once

#include "host/session/checkpoint.h"
#include "host/session/desk.h"
#include "host/session/grace.h"
#include "host/session/intake.h"
#include "host/session/lifeline.h"
#include "host/session/session.h"
#include "host/session/stdio_relay.h"

struct session {
	struct session_setup setup;
	struct link *link;
	struct lifeline lifeline;
	struct intake intake;
	struct fetcher fetcher;
	struct stdio_relay stdio;
	struct desk desk;
	struct checkpoint checkpoint;
	struct grace grace;
	Pb__Ack acknowledged;
	bool is_controller; // the agent has accepted this process
	bool finished;
	bool leaving; // the program is waited for no longer
	bool failure_told, output_failure_told;
	struct err *agent_death; // its shim has taken its place
	bool agent_is_gone;
	bool agent_waits; // after a failure, a later controller may still get the rest
	uint64_t started_ns, status_ns, acknowledged_ns;
	uint64_t ended_ns, shared_ns;
	uint64_t patience_ns; // with a lost link: the ticket's, unless a fleet lowers it
	uint64_t earlier_wire_bytes;
};

static inline bool session_has_detached(const struct session *session)
{
	return session->setup.launch && session->setup.ticket->detached && session->intake.begun;
}

// Asks the new agent at the other end to pass this link on to the one that collects.
void conversation_resume(struct session *session);

// Returns once the agent has nothing more, or the collection is detached.
MUST_USE struct err *conversation_run(struct session *session);

void conversation_request(struct session *session, const struct stop_request *request);
struct run_state conversation_state(const struct session *session);

// Brings the receipt up to date, and starts a checkpoint.
void conversation_checkpoint(struct session *session);

// Tells the agent what has arrived, and what is safe.
void conversation_acknowledge(struct session *session);
