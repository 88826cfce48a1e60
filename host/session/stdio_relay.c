#include "host/session/stdio_relay.h"

#include <limits.h>

#include "proto/message.h"
#include "sonde/io.h"
#include "sonde/limits.h"

#define INPUT_STEP_BYTES (64 * KIB)

void stdio_relay_deinit(struct stdio_relay *relay)
{
	buf_deinit(&relay->input);
	buf_deinit(&relay->output);
	VEC_FREE(&relay->pieces);
}

// Reading the terminal from the background would stop this process.
static bool input_is_ours(void)
{
	pid_t foreground = tcgetpgrp(STDIN_FILENO);
	return foreground < 0 || foreground == getpgrp();
}

void stdio_relay_watch(const struct stdio_relay *relay, struct pollfd fds[STDIO_RELAY_WATCHES])
{
	bool wants_input = relay->linked && relay->input_open && !relay->input_ended &&
			   relay->input.len < STDIO_WINDOW_BYTES && input_is_ours();
	fds[0] = (struct pollfd){ .fd = wants_input ? STDIN_FILENO : -1, .events = POLLIN };
	fds[1] = (struct pollfd){ .fd = relay->pieces.len ? relay->pieces.at[0].fd : -1,
				  .events = POLLOUT };
}

static void input_send(struct stdio_relay *relay, size_t from, size_t len)
{
	Pb__FromHost message = PB__FROM_HOST__INIT;
	message.body_case = PB__FROM_HOST__BODY_INPUT;
	message.input = len ? pb_bytes(relay->input.at + from, len) : pb_text("");
	link_send(relay->link, &message.base);
}

static void input_step(struct stdio_relay *relay)
{
	size_t from = relay->input.len;
	ssize_t got = io_read_some(STDIN_FILENO, &relay->input, INPUT_STEP_BYTES);
	if (got < 0 && io_would_block())
		return;
	input_send(relay, from, relay->input.len - from);
	relay->input_ended = got <= 0;
}

void stdio_relay_input_written(struct stdio_relay *relay, uint64_t written)
{
	size_t more = (size_t)MIN(written - MIN(written, relay->input_written), relay->input.len);
	buf_consume(&relay->input, more);
	relay->input_written += more;
}

// The program then gets SIGPIPE, as it would in a pipeline of its own.
static void output_break(struct stdio_relay *relay, int fd)
{
	Pb__FromHost message = PB__FROM_HOST__INIT;
	message.body_case = PB__FROM_HOST__BODY_CLOSE_OUTPUT;
	message.close_output = (uint32_t)fd;
	if (relay->linked)
		link_send(relay->link, &message.base);
	relay->output_broken[fd] = true;
}

// The descriptor is shared with other processes, so it is left blocking. Once poll() says that a
// pipe has room, it takes PIPE_BUF bytes at once.
static size_t piece_write(struct stdio_relay *relay, const struct output_piece *piece, size_t at)
{
	if (relay->output_broken[piece->fd])
		return piece->left;
	if (poll(&(struct pollfd){ piece->fd, POLLOUT, 0 }, 1, 0) <= 0)
		return 0;
	ssize_t sent = write(piece->fd, relay->output.at + at, MIN(piece->left, PIPE_BUF));
	if (sent >= 0 || io_would_block())
		return (size_t)MAX(sent, 0);
	output_break(relay, piece->fd);
	return piece->left;
}

static void output_step(struct stdio_relay *relay)
{
	size_t done = 0;
	size_t whole = 0;
	for (size_t sent = 1; sent && whole < relay->pieces.len;) {
		struct output_piece *piece = &relay->pieces.at[whole];
		sent = piece_write(relay, piece, done);
		done += sent;
		piece->left -= sent;
		if (!piece->left) {
			relay->output_written += piece->frame_bytes;
			whole++;
		}
	}
	buf_consume(&relay->output, done);
	relay->pieces.len -= whole;
	if (whole)
		memmove(relay->pieces.at, relay->pieces.at + whole,
			relay->pieces.len * sizeof(*relay->pieces.at));
}

void stdio_relay_step(struct stdio_relay *relay, const struct pollfd fds[STDIO_RELAY_WATCHES])
{
	if (fds[0].revents && relay->linked)
		input_step(relay);
	output_step(relay);
}

bool stdio_relay_output(struct stdio_relay *relay, const Pb__Output *output, size_t frame_bytes)
{
	uint32_t fd = output->fd;
	if ((fd != STDOUT_FILENO && fd != STDERR_FILENO) || !output->data.len ||
	    relay->output_received - relay->output_written > 2 * STDIO_WINDOW_BYTES)
		return false;
	buf_put(&relay->output, output->data.data, output->data.len);
	VEC_PUSH(&relay->pieces, { (int)fd, output->data.len, frame_bytes });
	relay->output_received += frame_bytes;
	if (fd == STDOUT_FILENO)
		relay->mid_line = output->data.data[output->data.len - 1] != '\n';
	return true;
}

void stdio_relay_resume(struct stdio_relay *relay, const Pb__Resumed *resumed, bool is_new)
{
	relay->linked = true;
	if (is_new) {
		relay->output_received = relay->output_written = resumed->output_bytes;
		relay->input_written = resumed->input_received;
	}
	stdio_relay_input_written(relay, resumed->input_written);
	uint64_t arrived = resumed->input_received - relay->input_written;
	if (arrived < relay->input.len)
		input_send(relay, (size_t)arrived, relay->input.len - (size_t)arrived);
	if (relay->input_ended)
		input_send(relay, 0, 0);
	for (int fd = 1; fd < 3; fd++)
		if (relay->output_broken[fd])
			output_break(relay, fd);
}

void stdio_relay_flush(struct stdio_relay *relay)
{
	relay->linked = false;
	while (relay->pieces.len) {
		poll(&(struct pollfd){ relay->pieces.at[0].fd, POLLOUT, 0 }, 1, -1);
		output_step(relay);
	}
}
