// Where a controller takes commands from other consoles, and holds them until the agent answers.
// One is on its way at a time, so that repeating it on a new link does no harm.
#pragma once

#include "host/session/stop_request.h"
#include "host/session/ticket.h"

#define DESK_WATCHES 2

struct order {
	Pb__Command command; // its label is owned
	int client_fd;	     // -1 if nobody waits
};

struct desk {
	int listen_fd, caller_fd;
	VEC(struct order) orders;
	uint64_t next_id;
	uint64_t signalled_ns; // when the controller's group had a request to stop
	bool first_sent;
	bool cancelled; // the agent has confirmed that
};

// Sockets that cannot be made leave the desk closed to others, and give an error to note.
MUST_USE struct err *desk_open(struct desk *desk, const struct ticket *ticket);

// Those who still wait are told that the collection has `ended`, or else hear nothing.
void desk_close(struct desk *desk, bool ended);

void desk_watch(const struct desk *desk, struct pollfd fds[DESK_WATCHES]);

// Takes a command from another console, if one is there.
void desk_listen(struct desk *desk, const struct pollfd fds[DESK_WATCHES]);

// The controller's own request.
void desk_request(struct desk *desk, const struct stop_request *request);

// Sends the first command, unless it is on its way on this link. `begun_ns` is 0 until the
// collection is known to have begun.
void desk_send(struct desk *desk, struct link *link, uint64_t begun_ns);

// True if the command was one that another `finished` follows.
bool desk_answered(struct desk *desk, const Pb__Status *status);

// Tells those who wait why no answer comes. Their commands stay queued.
void desk_excuse(struct desk *desk, const char *text);
