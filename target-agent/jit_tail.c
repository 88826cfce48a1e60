#include "target-agent/jit_tail.h"

#include "proto/jitdump.h"
#include "proto/slice.h"
#include "sonde/clock.h"
#include "sonde/digest.h"

#define MARK_BYTES 64
#define GROWTHS_MAX 16384
#define WINDOW_BYTES (FILE_SLICE_BYTES - JITDUMP_HEADER_BYTES)

void jit_tail_deinit(struct jit_tail *tail)
{
	fd_release(&tail->fd);
	VEC_FREE(&tail->unsent);
}

static struct cursor bytes_read(int fd, uint64_t offset, size_t len, struct buf *into)
{
	ssize_t got = pread(fd, buf_room(into, len), len, (off_t)offset);
	return cursor_over(into->at + into->len, (size_t)MAX(got, 0));
}

static uint64_t mark_read(int fd, uint64_t end)
{
	SCOPED_BUF struct buf scratch = { 0 };
	size_t len = (size_t)MIN(end, MARK_BYTES);
	struct cursor bytes = bytes_read(fd, end - len, len, &scratch);
	return XXH3_64bits(bytes.at, bytes.left);
}

static void unsent_drop(struct jit_tail *tail, size_t count)
{
	tail->unsent.len -= count;
	memmove(tail->unsent.at, tail->unsent.at + count,
		tail->unsent.len * sizeof(*tail->unsent.at));
}

void jit_tail_look(struct jit_tail *tail, const struct stat *status, uint64_t not_before_ns)
{
	struct growth growth = { (uint64_t)status->st_size, tail->looked_ns, clock_now_ns() };
	uint64_t mtime_ns = timespec_ns(status->st_mtim);
	bool is_stale = !tail->was_found && mtime_ns < not_before_ns;
	tail->looked_ns = growth.before_ns;
	tail->was_found = true;
	if (growth.size == tail->size && mtime_ns == tail->mtime_ns)
		return;
	if (tail->size && mark_read(tail->fd, tail->size) != tail->mark) { // it was written anew
		tail->offset = tail->size = tail->unsent.len = 0;
		tail->is_damaged = false;
	}
	if (tail->unsent.len == GROWTHS_MAX) { // the older half becomes one
		tail->unsent.at[GROWTHS_MAX / 2].after_ns = 0;
		unsent_drop(tail, GROWTHS_MAX / 2);
	}
	if (is_stale)
		tail->offset = growth.size;
	else if (growth.size > tail->size && !tail->is_damaged)
		VEC_PUSH(&tail->unsent, growth);
	tail->size = growth.size;
	tail->mtime_ns = mtime_ns;
	tail->mark = mark_read(tail->fd, growth.size);
}

void jit_tail_close(struct jit_tail *tail)
{
	tail->is_closed = true;
	if (tail->kind == PB__FILE_KIND__FILE_PERF_MAP && !tail->unsent.len &&
	    tail->offset < tail->size)
		VEC_PUSH(&tail->unsent, { tail->size, tail->looked_ns, tail->looked_ns });
}

// These two give the offset that follows what they took.
static uint64_t lines_take(const struct jit_tail *tail, struct cursor window, struct buf *piece)
{
	const uint8_t *last = memrchr(window.at, '\n', window.left);
	if (tail->is_closed && tail->unsent.len == 1 && window.left && window.left < WINDOW_BYTES)
		last = window.at + window.left - 1;
	if (!last)
		return tail->offset + (window.left == WINDOW_BYTES ? window.left : 0);
	buf_put(piece, window.at, (size_t)(last - window.at) + 1);
	return tail->offset + piece->len;
}

// Each piece is a jitdump of its own.
static uint64_t records_take(struct jit_tail *tail, struct cursor window, uint64_t end,
			     struct buf *piece)
{
	struct cursor header = bytes_read(tail->fd, 0, JITDUMP_HEADER_BYTES, piece);
	uint64_t first = jitdump_records_offset(header);
	if (tail->offset < first)
		return first;
	tail->is_damaged = !first && header.left == JITDUMP_HEADER_BYTES;
	if (!first)
		return tail->offset;
	uint32_t own_bytes = JITDUMP_HEADER_BYTES;
	memcpy(piece->at + 2 * sizeof(uint32_t), &own_bytes, sizeof(own_bytes));
	piece->len = own_bytes;
	uint64_t passed = jitdump_trim(window, end - tail->offset, piece, &tail->is_damaged);
	piece->len = piece->len > own_bytes ? piece->len : 0;
	return tail->offset + passed;
}

size_t jit_tail_send(struct jit_tail *tail, Pb__JitNames names, struct outbox *outbox)
{
	SCOPED_BUF struct buf scratch = { 0 };
	SCOPED_BUF struct buf piece = { 0 };
	while (tail->fd >= 0 && tail->unsent.len) {
		struct growth growth = tail->unsent.at[0];
		uint64_t left = growth.size - MIN(growth.size, tail->offset);
		scratch.len = 0;
		struct cursor window = bytes_read(tail->fd, tail->offset,
						  (size_t)MIN(left + 1, WINDOW_BYTES), &scratch);
		window.left = (size_t)MIN(window.left, left);
		uint64_t next = tail->kind == PB__FILE_KIND__FILE_PERF_MAP
					? lines_take(tail, window, &piece)
					: records_take(tail, window, tail->offset + left, &piece);
		if (piece.len) {
			Pb__Record record = PB__RECORD__INIT;
			PB_SET(&names, kind, tail->kind);
			PB_SET(&names, after_ns, growth.after_ns);
			PB_SET(&names, before_ns, growth.before_ns);
			PB_SET(&names, data, slice_pack(&scratch, piece.at, piece.len));
			record.body_case = PB__RECORD__BODY_JIT_NAMES;
			record.jit_names = &names;
			if (!outbox_add(outbox, &record))
				return 0;
		}
		if (tail->is_damaged)
			tail->unsent.len = 0;
		else if (next == tail->offset || next >= growth.size)
			unsent_drop(tail, 1);
		tail->offset = next;
		if (piece.len)
			return names.data.len;
	}
	return 0;
}
