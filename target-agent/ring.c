#include "target-agent/ring.h"

#include <sys/eventfd.h>
#include <sys/mman.h>

#define PREFETCH_BYTES 1024

struct ring *ring_of_cpu(const struct ring_vec *rings, uint32_t cpu)
{
	size_t place = VEC_COUNT_UP_TO(rings, cpu, cpu);
	return place && rings->at[place - 1].cpu == cpu ? &rings->at[place - 1] : NULL;
}

bool ring_map(struct ring *ring, size_t bytes)
{
	size_t page = (size_t)getpagesize();
	uint8_t *base = mmap(NULL, page + bytes, PROT_READ | PROT_WRITE,
			     MAP_SHARED | (ring->has_bell ? MAP_ANONYMOUS : 0),
			     ring->has_bell ? -1 : ring->fd, 0);
	if (base == MAP_FAILED)
		return false;
	ring->meta = (struct perf_event_mmap_page *)base;
	ring->data = base + page;
	ring->bytes = bytes;
	return true;
}

void ring_close(struct ring *ring)
{
	if (ring->meta)
		munmap(ring->meta, (size_t)getpagesize() + ring->bytes);
	ring->meta = NULL;
	fd_release(&ring->fd);
}

bool ring_make(struct ring *ring, size_t bytes)
{
	ring->has_bell = true;
	ring->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return ring->fd >= 0 && ring_map(ring, bytes);
}

bool ring_put(struct ring *ring, const void *record, size_t len, size_t wake_bytes)
{
	uint64_t used = ring->head - __atomic_load_n(&ring->meta->data_tail, __ATOMIC_ACQUIRE);
	if (used + len > ring->bytes)
		return false;
	size_t offset = (size_t)ring->head & (ring->bytes - 1);
	size_t first = MIN(len, ring->bytes - offset);
	memcpy(ring->data + offset, record, first);
	memcpy(ring->data, (const uint8_t *)record + first, len - first);
	ring->head += len;
	__atomic_store_n(&ring->meta->data_head, ring->head, __ATOMIC_RELEASE);
	if (used + len >= wake_bytes)
		eventfd_write(ring->fd, 1);
	return true;
}

void ring_refresh(struct ring *ring)
{
	if (ring->has_bell)
		eventfd_read(ring->fd, &(eventfd_t){ 0 });
	ring->head = __atomic_load_n(&ring->meta->data_head, __ATOMIC_ACQUIRE);
}

bool ring_peek(const struct ring *ring, void *out, size_t len)
{
	if (ring->tail == ring->head)
		return false;
	size_t offset = (size_t)ring->tail & (ring->bytes - 1);
	size_t first = MIN(len, ring->bytes - offset);
	memcpy(out, ring->data + offset, first);
	memcpy((uint8_t *)out + first, ring->data, len - first);
	return true;
}

static size_t record_bytes(const struct ring *ring)
{
	struct perf_event_header header; // records are aligned, so this never wraps
	memcpy(&header, ring->data + ((size_t)ring->tail & (ring->bytes - 1)), sizeof(header));
	return (size_t)MIN(MAX(header.size, sizeof(header)), ring->head - ring->tail);
}

// The kernel wrote it long ago, from another CPU. Samples are mostly of one size, and their last
// word says how much of the stack was copied.
static void next_prefetch(const struct ring *ring, size_t len)
{
	if (ring->head - ring->tail < 2 * len)
		return;
	size_t next = (size_t)ring->tail + len;
	for (size_t at = 0; at < MIN(len, PREFETCH_BYTES); at += 64)
		__builtin_prefetch(ring->data + ((next + at) & (ring->bytes - 1)));
	__builtin_prefetch(ring->data + ((next + len - 8) & (ring->bytes - 1)));
}

struct cursor ring_record(const struct ring *ring, struct buf *scratch)
{
	size_t offset = (size_t)ring->tail & (ring->bytes - 1);
	size_t len = record_bytes(ring);
	next_prefetch(ring, len);
	if (offset + len <= ring->bytes)
		return cursor_over(ring->data + offset, len);
	ring_peek(ring, buf_room(scratch, len), len);
	return cursor_over(scratch->at, len);
}

uint64_t ring_record_time(const struct ring *ring)
{
	uint64_t time_ns;
	size_t offset = (size_t)(ring->tail + record_bytes(ring) - sizeof(time_ns));
	memcpy(&time_ns, ring->data + (offset & (ring->bytes - 1)), sizeof(time_ns));
	return time_ns;
}

void ring_advance(struct ring *ring)
{
	ring->tail += record_bytes(ring);
	__atomic_store_n(&ring->meta->data_tail, ring->tail, __ATOMIC_RELEASE);
}
