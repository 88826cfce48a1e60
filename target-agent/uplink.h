// The way to the controller, of the agent and of its shim: the link on stdin and stdout while there
// is one, and the door through which another can come.
#pragma once

#include "sonde/clock.h"
#include "target-agent/door.h"

#define UPLINK_WATCHES (2 + DOOR_WATCHES)
#define UPLINK_SILENCE_NS (LINK_SILENCE_MS * NS_PER_MS)
// Bulk data joins the link only while it holds less than this, so that other messages overtake it.
#define LINK_BACKLOG_BYTES (64 * KIB)

struct uplink {
	struct link link;
	struct door door;
	bool linked;
	uint64_t heard_ns, spoke_ns, turn_ns;
};

#define LINK_SEND(link, kind, field, value) \
	do { \
		Pb__FromAgent message_ = PB__FROM_AGENT__INIT; \
		message_.body_case = PB__FROM_AGENT__BODY_##kind; \
		message_.field = (value); \
		link_send((link), &message_.base); \
	} while (0)

// It leaves the door as it is.
void uplink_init(struct uplink *uplink);

void uplink_watch(const struct uplink *uplink, struct pollfd fds[UPLINK_WATCHES]);

static inline bool uplink_has_caller(const struct pollfd fds[UPLINK_WATCHES])
{
	return fds[2].revents || fds[3].revents;
}

// Gives the messages that have arrived to `take`, while that returns true. False if the link has
// closed or is garbled; uplink_drop() then follows.
bool uplink_receive(struct uplink *uplink, bool (*take)(void *context, const Pb__FromHost *message),
		    void *context);
void uplink_drop(struct uplink *uplink);

// The caller's link replaces the one in use.
void uplink_adopt(struct uplink *uplink, struct call *call);

// Queues a heartbeat, if nothing else has been for a while.
void uplink_beat(struct uplink *uplink);

// How long the other end has been silent. Call it at each turn.
uint64_t uplink_silence_ns(struct uplink *uplink);
