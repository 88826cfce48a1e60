#include "proto/link.h"

#include "sonde/io.h"

#define READ_BYTES (256 * KIB)

void link_init(struct link *link, int in_fd, int out_fd)
{
	*link = (struct link){ .in_fd = in_fd, .out_fd = out_fd };
	io_set_nonblocking(in_fd);
	io_set_nonblocking(out_fd);
}

void link_deinit(struct link *link)
{
	buf_deinit(&link->in);
	buf_deinit(&link->out);
}

void link_send(struct link *link, const ProtobufCMessage *message)
{
	if (!link->closed)
		frame_append(&link->out, message);
}

void link_watch(const struct link *link, struct pollfd fds[2])
{
	fds[0] = (struct pollfd){ .fd = link->closed ? -1 : link->in_fd, .events = POLLIN };
	fds[1] = (struct pollfd){ .fd = link->out.len ? link->out_fd : -1, .events = POLLOUT };
}

void link_flush(struct link *link)
{
	if (!link->out.len)
		return;
	ssize_t sent = write(link->out_fd, link->out.at, link->out.len);
	if (sent >= 0) {
		buf_consume(&link->out, (size_t)sent);
		link->written_bytes += (uint64_t)sent;
	} else if (!io_would_block()) {
		link->out.len = 0; // the peer's last words may still be there to read
	}
}

void link_flush_whole(struct link *link)
{
	io_write_all(link->out_fd, link->out.at, link->out.len);
	link->out.len = 0;
}

void link_exchange(struct link *link)
{
	link_flush(link);
	buf_consume(&link->in, link->in_taken);
	link->in_taken = 0;
	if (link->closed)
		return;
	ssize_t got = io_read_some(link->in_fd, &link->in, READ_BYTES);
	if (got > 0)
		link->received_bytes += (uint64_t)got;
	else if (got == 0 || !io_would_block())
		link->closed = true;
}

enum frame_state link_take(struct link *link, struct frame *frame)
{
	if (link->in.len == link->in_taken)
		return FRAME_NEED_MORE;
	enum frame_state state =
		frame_peek(link->in.at + link->in_taken, link->in.len - link->in_taken, frame);
	if (state == FRAME_READY) {
		link->in_taken += frame->bytes;
		link->taken_bytes += frame->bytes;
	}
	return state;
}
