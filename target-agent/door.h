// How a collection outlives its connection. The agent that collects leaves the login session and
// listens on a private socket. Each session keeps only a holder: a process that does nothing but
// wait until the agent is done with that session's stdin and stdout.
#pragma once

#include <poll.h>

#include "proto/control.pb-c.h"
#include "proto/link.h"
#include "proto/message.h"
#include "sonde/err.h"

#define DOOR_WATCHES 2

struct door {
	int listen_fd;
	int caller_fd; // accepted, and not yet heard
	int holder_fd; // to the holder of the link in use
	struct buf token;
	uint64_t controller;
};

// A new agent's request, which had the right token.
struct call {
	struct parcel parcel;
	const Pb__Resume *request;
	int fd, link_fds[2];
};

void door_init(struct door *door);
void door_deinit(struct door *door);

// Forks, so there must be no other thread yet. It returns in the child, which is to call setsid();
// the parent becomes the holder. A local one stays in the program's process group, and so takes no
// signals.
MUST_USE struct err *door_fork_holder(struct door *door, bool is_local);

MUST_USE struct err *door_open(struct door *door, const Pb__Ticket *ticket);
void door_watch(const struct door *door, struct pollfd fds[DOOR_WATCHES]);

// True if `call` was filled in; call_deinit() then follows. The newest controller wins, and one
// that it replaced cannot come back by itself.
bool door_answer(struct door *door, struct call *call);
void call_refuse(const struct call *call, Pb__Refusal__Cause cause);
void call_answer(const struct call *call, Pb__Status *status);
void call_deinit(struct call *call);

// Lets go of the session whose link is in use: stdin, stdout and stderr become /dev/null, and
// the working folder is the root.
void door_release_link(struct door *door);

// Makes the caller's stdin and stdout ours, and the caller their holder.
void door_take_link(struct door *door, struct call *call);

// In a new agent: passes the request and this session's link to the running agent, and is the
// holder. An answer that does not take the link is queued on it.
void door_call(const Pb__Resume *request, struct link *link);
