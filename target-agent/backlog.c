#include "target-agent/backlog.h"

#include <errno.h>

#include "sonde/disk.h"
#include "target-agent/scratch.h"

void backlog_init(struct backlog *backlog, size_t memory_limit, size_t spool_limit)
{
	*backlog = (struct backlog){ .spool_fd = -1,
				     .memory_limit = memory_limit,
				     .spool_limit = spool_limit };
}

void backlog_deinit(struct backlog *backlog)
{
	fd_release(&backlog->spool_fd);
	buf_deinit(&backlog->memory);
}

// The spool is a ring, so a range may be two pieces.
static bool spool_transfer(struct backlog *backlog, uint64_t position, uint8_t *bytes, size_t len,
			   bool writing)
{
	while (len) {
		size_t offset = (size_t)((position - backlog->spool_origin) % backlog->spool_limit);
		size_t step = MIN(len, backlog->spool_limit - offset);
		ssize_t done = writing ? pwrite(backlog->spool_fd, bytes, step, (off_t)offset)
				       : pread(backlog->spool_fd, bytes, step, (off_t)offset);
		if (done <= 0)
			return false;
		position += (uint64_t)done;
		bytes += done;
		len -= (size_t)done;
	}
	return true;
}

bool backlog_make_room(struct backlog *backlog)
{
	if (backlog->memory.len < backlog->memory_limit)
		return true;
	uint64_t spooled = backlog->memory_start - backlog->stored;
	if (spooled + backlog->memory.len > backlog->spool_limit) {
		backlog->spool_errno = 0;
		return false;
	}
	if (backlog->spool_fd < 0)
		backlog->spool_fd = scratch_on_disk(backlog->spool_dir);
	if (!spooled)
		backlog->spool_origin = backlog->memory_start;
	if (backlog->spool_fd < 0 || !disk_has_room(backlog->spool_fd, backlog->memory.len) ||
	    !spool_transfer(backlog, backlog->memory_start, backlog->memory.at, backlog->memory.len,
			    true)) {
		backlog->spool_errno = errno;
		return false;
	}
	backlog->memory_start += backlog->memory.len;
	backlog->memory.len = 0;
	return true;
}

void backlog_add(struct backlog *backlog, const ProtobufCMessage *message)
{
	frame_append(&backlog->memory, message);
}

// No frame straddles the spool and the memory, since the memory spills whole.
static bool copy_out(struct backlog *backlog, uint8_t *out, size_t len)
{
	if (backlog->sent < backlog->memory_start)
		return spool_transfer(backlog, backlog->sent, out, len, false);
	if (len > backlog_end(backlog) - backlog->sent)
		return false;
	memcpy(out, backlog->memory.at + (backlog->sent - backlog->memory_start), len);
	return true;
}

static bool send_frame(struct backlog *backlog, struct buf *out)
{
	uint8_t header[FRAME_HEADER_BYTES];
	struct frame frame;
	if (!copy_out(backlog, header, sizeof(header)) ||
	    frame_peek(header, sizeof(header), &frame) != FRAME_NEED_MORE ||
	    !copy_out(backlog, buf_room(out, frame.bytes), frame.bytes))
		return false;
	out->len += frame.bytes;
	backlog->sent += frame.bytes;
	return true;
}

bool backlog_send(struct backlog *backlog, struct buf *out, size_t enough)
{
	uint64_t end = backlog_end(backlog);
	// If the disk fails, the spool is passed over, and the host sees a gap in the numbers.
	while (backlog->sent < end && out->len < enough)
		if (!send_frame(backlog, out))
			backlog->sent =
				backlog->sent < backlog->memory_start ? backlog->memory_start : end;
	return backlog->sent == end;
}

void backlog_acknowledge(struct backlog *backlog, uint64_t stored)
{
	backlog->stored = MAX(backlog->stored, MIN(stored, backlog->sent));
	if (backlog->stored > backlog->memory_start) {
		buf_consume(&backlog->memory, (size_t)(backlog->stored - backlog->memory_start));
		backlog->memory_start = backlog->stored;
	}
	if (backlog->stored == backlog->memory_start) // gives the disk its space back
		fd_release(&backlog->spool_fd);
}

bool backlog_holds(const struct backlog *backlog, uint64_t position)
{
	return position >= backlog->stored && position <= backlog_end(backlog);
}

void backlog_rewind(struct backlog *backlog, uint64_t position)
{
	backlog->sent = position;
}
