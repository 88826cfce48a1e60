// The stream's records from their making until the host has stored them. Positions are byte
// offsets in the stream. Any thread may add; one alone sends, acknowledges and rewinds.
#pragma once

#include <pthread.h>

#include "proto/control.pb-c.h"
#include "target-agent/backlog.h"

struct outbox {
	pthread_mutex_t lock;
	int wake_fd; // readable after a record was added
	uint64_t sequence;
	struct backlog backlog;
};

void outbox_init(struct outbox *outbox, size_t memory_limit, size_t spool_limit);
void outbox_deinit(struct outbox *outbox);

// Numbers the record and queues it. With no room left, chunks, JIT names and running counters are
// refused; the other records are few, and too important.
bool outbox_add(struct outbox *outbox, Pb__Record *record);

// Queues a record, room or not.
void outbox_force(struct outbox *outbox, Pb__Record *record);

PRINTF_LIKE(2, 3) void outbox_warn(struct outbox *outbox, const char *format, ...);

// Moves whole unsent frames to `out`, until that holds `enough` bytes. True if none are left.
bool outbox_send(struct outbox *outbox, struct buf *out, size_t enough);

void outbox_acknowledge(struct outbox *outbox, uint64_t stored);

// Goes on from what a new link's host has stored; false if it cannot have that.
bool outbox_rewind(struct outbox *outbox, uint64_t stored);

// Whether the host has acknowledged all.
bool outbox_is_stored(struct outbox *outbox);

// The length of the stream so far.
uint64_t outbox_bytes(struct outbox *outbox);

// Why records were last refused.
const char *outbox_problem(struct outbox *outbox);
