// One end of the conversation: frames over non-blocking descriptors. One thread uses a link.
#pragma once

#include <poll.h>

#include "proto/frame.h"

// Lines that the agent prints outside frames, each after a newline of its own, since start-up files
// may have printed anything.
#define LINK_READY "@sonde ready"	    // frames follow
#define LINK_NEXT "@sonde next"		    // a series goes on if the host sends a newline
#define LINK_SUDO_REFUSED "@sonde no-sudo " // with sudo's own words, or with one of these two
#define LINK_SUDO_ABSENT "it is not installed"
#define LINK_SUDO_SILENT "it said nothing"

// Why an agent leaves that was never spoken to.
#define LINK_NO_INPUT \
	"nothing that sonde sends arrives there; make the command pass on its stdin, as with " \
	"'docker exec -i' and 'kubectl exec -i'"

// Each end speaks at least this often, and takes a longer silence as a sign of trouble.
#define LINK_HEARTBEAT_MS 500
#define LINK_SILENCE_MS 5000

struct link {
	int in_fd, out_fd; // borrowed, and maybe the same
	struct buf in, out;
	size_t in_taken;
	bool closed; // the peer hung up; frames already received can still be taken
	uint64_t received_bytes, written_bytes;
	uint64_t taken_bytes; // of whole frames
};

void link_init(struct link *link, int in_fd, int out_fd);
void link_deinit(struct link *link);

// Queues a message; link_exchange() sends it.
void link_send(struct link *link, const ProtobufCMessage *message);

// What to wait for, in two entries.
void link_watch(const struct link *link, struct pollfd fds[2]);

// Writes and reads what it can without waiting. Frames taken before become invalid.
void link_exchange(struct link *link);

// Writes what it can without waiting.
void link_flush(struct link *link);

// Writes all, however long that takes.
void link_flush_whole(struct link *link);

enum frame_state link_take(struct link *link, struct frame *frame);
