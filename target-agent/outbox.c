#include "target-agent/outbox.h"

#include <sys/eventfd.h>

#include "proto/frame.h"
#include "proto/message.h"
#include "target-agent/scratch.h"

void outbox_init(struct outbox *outbox, size_t memory_limit, size_t spool_limit)
{
	*outbox = (struct outbox){
		.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.spool_fd = -1,
		.memory_limit = memory_limit,
		.spool_limit = spool_limit,
	};
	pthread_mutex_init(&outbox->lock, NULL);
}

void outbox_deinit(struct outbox *outbox)
{
	fd_release(&outbox->wake_fd);
	fd_release(&outbox->spool_fd);
	buf_deinit(&outbox->memory);
	free(outbox->spool_dir);
	pthread_mutex_destroy(&outbox->lock);
}

// The spool is a ring, so a range may be two pieces.
static bool spool_transfer(struct outbox *outbox, uint64_t position, uint8_t *bytes, size_t len,
			   bool writing)
{
	while (len) {
		size_t offset = (size_t)((position - outbox->spool_origin) % outbox->spool_limit);
		size_t step = MIN(len, outbox->spool_limit - offset);
		ssize_t done = writing ? pwrite(outbox->spool_fd, bytes, step, (off_t)offset)
				       : pread(outbox->spool_fd, bytes, step, (off_t)offset);
		if (done <= 0)
			return false;
		position += (uint64_t)done;
		bytes += done;
		len -= (size_t)done;
	}
	return true;
}

static bool spill(struct outbox *outbox)
{
	uint64_t spooled = outbox->memory_start - outbox->stored;
	if (spooled + outbox->memory.len > outbox->spool_limit)
		return false;
	if (outbox->spool_fd < 0)
		outbox->spool_fd = scratch_on_disk(outbox->spool_dir);
	if (!spooled)
		outbox->spool_origin = outbox->memory_start;
	if (!spool_transfer(outbox, outbox->memory_start, outbox->memory.at, outbox->memory.len,
			    true))
		return false;
	outbox->memory_start += outbox->memory.len;
	outbox->memory.len = 0;
	return true;
}

bool outbox_add(struct outbox *outbox, Pb__Record *record)
{
	bool optional = record->body_case == PB__RECORD__BODY_CHUNK ||
			record->body_case == PB__RECORD__BODY_COUNTERS;
	pthread_mutex_lock(&outbox->lock);
	bool accepted = outbox->memory.len < outbox->memory_limit || spill(outbox) || !optional;
	if (accepted) {
		Pb__FromAgent message = PB__FROM_AGENT__INIT;
		message.body_case = PB__FROM_AGENT__BODY_RECORD;
		message.record = record;
		record->sequence = outbox->sequence++;
		frame_append(&outbox->memory, &message.base);
		eventfd_write(outbox->wake_fd, 1);
	}
	pthread_mutex_unlock(&outbox->lock);
	return accepted;
}

void outbox_warn(struct outbox *outbox, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	SCOPED_FREE char *text = str_vformat(format, args);
	va_end(args);
	Pb__Record record = PB__RECORD__INIT;
	record.body_case = PB__RECORD__BODY_WARNING;
	record.warning = pb_text(text);
	outbox_add(outbox, &record);
}

// No frame straddles the spool and the memory, since the memory spills whole.
static bool copy_out(struct outbox *outbox, uint8_t *out, size_t len)
{
	if (outbox->sent < outbox->memory_start)
		return spool_transfer(outbox, outbox->sent, out, len, false);
	memcpy(out, outbox->memory.at + (outbox->sent - outbox->memory_start), len);
	return true;
}

static bool send_frame(struct outbox *outbox, struct buf *out)
{
	uint8_t header[FRAME_HEADER_BYTES];
	struct frame frame;
	if (!copy_out(outbox, header, sizeof(header)) ||
	    frame_peek(header, sizeof(header), &frame) != FRAME_NEED_MORE ||
	    !copy_out(outbox, buf_room(out, frame.bytes), frame.bytes))
		return false;
	out->len += frame.bytes;
	outbox->sent += frame.bytes;
	return true;
}

bool outbox_send(struct outbox *outbox, struct buf *out, size_t enough)
{
	eventfd_t ignored;
	pthread_mutex_lock(&outbox->lock);
	eventfd_read(outbox->wake_fd, &ignored);
	uint64_t end = outbox->memory_start + outbox->memory.len;
	while (outbox->sent < end && out->len < enough)
		if (!send_frame(outbox,
				out)) // the disk failed; the host will see the gap in the numbers
			outbox->sent =
				outbox->sent < outbox->memory_start ? outbox->memory_start : end;
	bool empty = outbox->sent == end;
	pthread_mutex_unlock(&outbox->lock);
	return empty;
}

void outbox_acknowledge(struct outbox *outbox, uint64_t stored)
{
	pthread_mutex_lock(&outbox->lock);
	outbox->stored = MAX(outbox->stored, MIN(stored, outbox->sent));
	if (outbox->stored > outbox->memory_start) {
		buf_consume(&outbox->memory, (size_t)(outbox->stored - outbox->memory_start));
		outbox->memory_start = outbox->stored;
	}
	pthread_mutex_unlock(&outbox->lock);
}
