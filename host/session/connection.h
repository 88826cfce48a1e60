// A running agent at the other end of a transport.
#pragma once

#include "host/transport/transport.h"
#include "proto/control.pb-c.h"
#include "proto/facts.h"
#include "proto/link.h"
#include "proto/message.h"

#define CONNECTION_SILENCE_LIMIT_S 30

// How to reach a target. It is all borrowed.
struct connection_options {
	const struct target *target;
	struct login_options login;
	const char *install_dir, *agent_path; // may be NULL
	bool sudo;			      // the agent is to run as root
	unsigned survey;		      // which facts it greets with: enum survey_topic
	bool series;			      // see connection_renew()
};

struct connection {
	const char *name; // of the target, for messages
	struct transport transport;
	struct link link;
	struct parcel hello;
	struct facts facts;		// in the greeting,
	ProtobufCBinaryData agent_path; // as is this
	bool series;			// FAREWELL_QUIT ends the agent, and keeps the login
	uint64_t uploaded_agent_bytes;
	uint64_t heard_ns; // when bytes last arrived
};

// Logs in, installs the agent unless it is cached there, and waits for its greeting.
// connection_close() follows it, whether or not it fails.
MUST_USE struct err *connection_open(struct connection *connection,
				     const struct connection_options *options,
				     struct console *console);

// Ends the agent if that is not done yet, and waits for the greeting of a fresh one. In a series
// that takes no new login, as long as the link holds. Clear `series` before the last
// connection_close().
MUST_USE struct err *connection_renew(struct connection *connection,
				      const struct connection_options *options,
				      struct console *console);

enum farewell {
	FAREWELL_QUIT,	// the agent is to end, and gets a moment to clean up
	FAREWELL_LEAVE, // the agent may go on; what is queued gets a moment to arrive
	FAREWELL_NONE,	// the link is of no use
};

// It may be called again.
void connection_close(struct connection *connection, enum farewell farewell);

// Moves what bytes it can, without waiting.
void connection_exchange(struct connection *connection);

// The same, after waiting up to a second for something to move.
void connection_wait(struct connection *connection);

// Takes the next message, and its frame as it came; NULL in *message if none is complete. It fails
// if the link carries nonsense.
MUST_USE struct err *connection_receive(struct connection *connection, struct parcel *parcel,
					const Pb__FromAgent **message, struct cursor *frame_bytes);

// Gives each message that has arrived, but for heartbeats, to `take`, which may be NULL. It fails
// if one tells of a failure.
MUST_USE struct err *connection_take_all(struct connection *connection,
					 struct err *(*take)(void *context,
							     const Pb__FromAgent *message),
					 void *context);

// Call it when no message is left: it fails if the link is closed, or has been silent for long.
MUST_USE struct err *connection_check(const struct connection *connection);

// Waits a moment, and exchanges. It is called, and fails, like connection_check().
MUST_USE struct err *connection_await(struct connection *connection);

// The error that a message tells of, or NULL.
MUST_USE struct err *connection_failure(const struct connection *connection,
					const Pb__FromAgent *message);

// For what no agent of ours would send.
MUST_USE struct err *connection_nonsense(const char *target, const char *what);
