// One of the kernel's ring buffers. One thread reads a ring at a time.
#pragma once

#include <linux/perf_event.h>

#include "sonde/buf.h"
#include "sonde/cursor.h"

enum ring_use {
	RING_PLAIN, // for the timer, or the sideband
	RING_EVENTS,
	RING_SWITCHES,
	RING_USE_COUNT,
};

struct ring {
	int fd; // owned
	uint32_t cpu;
	struct perf_event_mmap_page *meta;
	uint8_t *data;
	size_t bytes;
	uint64_t head, tail;
	enum ring_use use;
	bool has_bell; // `fd` is an eventfd, and the writer is no kernel
};

VEC_DECLARE(ring_vec, struct ring);

// Among rings in the order of their CPUs; NULL if it has none.
struct ring *ring_of_cpu(const struct ring_vec *rings, uint32_t cpu);

// `bytes` is a power of two, and at least a page. On failure errno says why.
bool ring_map(struct ring *ring, size_t bytes);
void ring_close(struct ring *ring);

// A ring for a forked process to write. `fd` becomes readable once `wake_bytes` are waiting.
bool ring_make(struct ring *ring, size_t bytes);
bool ring_put(struct ring *ring, const void *record, size_t len, size_t wake_bytes);

// Fixes the end of what the calls below will see.
void ring_refresh(struct ring *ring);

// Copies the start of the next record; false if there is none.
bool ring_peek(const struct ring *ring, void *out, size_t len);

// The next record, with its header. It is copied to `scratch` only if it wraps around.
struct cursor ring_record(const struct ring *ring, struct buf *scratch);

// The time in the next record's last word, where the sideband's records have it.
uint64_t ring_record_time(const struct ring *ring);

// Gives that record's room back to the kernel.
void ring_advance(struct ring *ring);
