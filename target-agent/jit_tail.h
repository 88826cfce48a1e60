// Follows one perf map or jitdump as it grows, and sends its new part with the time of writing.
#pragma once

#include <sys/stat.h>

#include "sonde/vec.h"
#include "target-agent/outbox.h"

// The file grew to this size between the two times.
struct growth {
	uint64_t size, after_ns, before_ns;
};

// Set the first two, and leave the rest zero.
struct jit_tail {
	Pb__FileKind kind;
	int fd; // -1 while it is not open
	bool was_found, is_damaged, is_closed;
	uint64_t looked_ns;	       // also when it was not there
	uint64_t size, mtime_ns, mark; // at that look; `mark` is a hash of its last bytes
	uint64_t offset;	       // of what is not yet sent
	VEC(struct growth) unsent;
};

void jit_tail_deinit(struct jit_tail *tail);

// Notes what has changed in the open file. What it held at the first look is passed over if it was
// written before `not_before`.
void jit_tail_look(struct jit_tail *tail, const struct stat *status, uint64_t not_before_ns);

// Its writer is gone, so a last line needs no newline.
void jit_tail_close(struct jit_tail *tail);

// Sends one piece, with the other fields of `names`, and gives its length on the link. 0 if there
// is nothing to send, or no room.
size_t jit_tail_send(struct jit_tail *tail, Pb__JitNames names, struct outbox *outbox);

static inline bool jit_tail_is_cut(const struct jit_tail *tail)
{
	return tail->kind == PB__FILE_KIND__FILE_JITDUMP && !tail->unsent.len &&
	       tail->offset < tail->size;
}
