// The stream's records from their making until the host has stored them. Positions are byte
// offsets in the stream. The newest bytes are in memory; older ones overflow to a spool file.
// Any thread may add records.
#pragma once

#include <pthread.h>

#include "proto/control.pb-c.h"
#include "sonde/buf.h"

struct outbox {
	pthread_mutex_t lock;
	int wake_fd; // readable after a record was added
	uint64_t sequence;
	uint64_t stored, sent; // stored <= sent
	uint64_t memory_start; // the spool holds [stored, memory_start)
	struct buf memory;
	int spool_fd;
	uint64_t spool_origin; // the position that is at the file's offset 0, modulo its size
	size_t memory_limit, spool_limit;
	char *spool_dir; // owned; may be NULL
};

void outbox_init(struct outbox *outbox, size_t memory_limit, size_t spool_limit);
void outbox_deinit(struct outbox *outbox);

// Numbers the record and queues it. With no room left, chunks and counters are refused; the other
// records are few, and too important.
bool outbox_add(struct outbox *outbox, Pb__Record *record);

PRINTF_LIKE(2, 3) void outbox_warn(struct outbox *outbox, const char *format, ...);

// Moves whole unsent frames to `out`, until that holds `enough` bytes. True if none are left.
bool outbox_send(struct outbox *outbox, struct buf *out, size_t enough);

void outbox_acknowledge(struct outbox *outbox, uint64_t stored);
