// A running agent at the other end of a transport.
#pragma once

#include "host/transport/transport.h"
#include "proto/control.pb-c.h"
#include "proto/facts.h"
#include "proto/link.h"
#include "proto/message.h"

// How to reach a target. It is all borrowed.
struct connection_options {
	const struct target *target;
	struct login_options login;
	const char *install_dir, *agent_path; // may be NULL
};

struct connection {
	const char *name; // of the target, for messages
	struct transport transport;
	struct link link;
	struct parcel hello;
	struct facts facts;
	uint64_t uploaded_agent_bytes;
	uint64_t heard_ns; // when bytes last arrived
};

// Logs in, installs the agent unless it is cached there, and waits for its greeting.
// connection_close() follows it, whether or not it fails.
MUST_USE struct err *connection_open(struct connection *connection,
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

// Takes the next message, and its frame as it came; NULL in *message if none is complete. It fails
// if the link carries nonsense.
MUST_USE struct err *connection_receive(struct connection *connection, struct parcel *parcel,
					const Pb__FromAgent **message, struct cursor *frame_bytes);

// Waits a moment, and exchanges. Call it when no message is left: it fails if the link is closed,
// or has been silent for long.
MUST_USE struct err *connection_await(struct connection *connection);

// For what no agent of ours would send.
MUST_USE struct err *connection_nonsense(const char *target, const char *what);
