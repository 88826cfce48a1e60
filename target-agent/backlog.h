// A queue of frames, each kept until the host acknowledges it, so that any link can take over from
// a broken one. Positions are byte offsets since the first frame. The newest bytes are in memory;
// older ones overflow to a spool file. One thread uses a backlog at a time.
#pragma once

#include "proto/frame.h"

struct backlog {
	uint64_t stored, sent; // stored <= sent
	uint64_t memory_start; // the spool holds [stored, memory_start)
	struct buf memory;
	int spool_fd;
	uint64_t spool_origin; // the position that is at the file's offset 0, modulo its size
	size_t memory_limit, spool_limit;
	const char *spool_dir; // borrowed; may be NULL
	int spool_errno;       // why the spool last took no more; 0 if it was at its limit
};

void backlog_init(struct backlog *backlog, size_t memory_limit, size_t spool_limit);
void backlog_deinit(struct backlog *backlog);

// False if both the memory and the spool are full.
bool backlog_make_room(struct backlog *backlog);

// Queues a message, room or not.
void backlog_add(struct backlog *backlog, const ProtobufCMessage *message);

static inline uint64_t backlog_end(const struct backlog *backlog)
{
	return backlog->memory_start + backlog->memory.len;
}

// Copies whole unsent frames to `out`, until that holds `enough` bytes. True if none are left.
bool backlog_send(struct backlog *backlog, struct buf *out, size_t enough);

void backlog_acknowledge(struct backlog *backlog, uint64_t stored);

// Whether the host can have exactly this much: no less than it acknowledged, no more than there is.
bool backlog_holds(const struct backlog *backlog, uint64_t position);

// Sends again from a position that it holds.
void backlog_rewind(struct backlog *backlog, uint64_t position);
