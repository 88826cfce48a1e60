#include "host/session/stdio_relay.h"

#include <limits.h>

#include "proto/message.h"
#include "sonde/io.h"
#include "sonde/limits.h"

#define INPUT_STEP_BYTES (64 * KIB)

void stdio_relay_deinit(struct stdio_relay *relay)
{
	ARRAY_EACH(output, relay->output)
		buf_deinit(output);
}

// Reading the terminal from the background would stop this process.
static bool input_is_ours(void)
{
	pid_t foreground = tcgetpgrp(STDIN_FILENO);
	return foreground < 0 || foreground == getpgrp();
}

void stdio_relay_watch(const struct stdio_relay *relay, struct pollfd fds[STDIO_RELAY_WATCHES])
{
	bool wants_input = relay->input_open &&
			   relay->input_sent - relay->input_written < STDIO_WINDOW_BYTES &&
			   input_is_ours();
	fds[0] = (struct pollfd){ .fd = wants_input ? STDIN_FILENO : -1, .events = POLLIN };
	for (int fd = 1; fd < 3; fd++)
		fds[fd] =
			(struct pollfd){ .fd = relay->output[fd].len ? fd : -1, .events = POLLOUT };
}

static void input_step(struct stdio_relay *relay)
{
	uint8_t bytes[INPUT_STEP_BYTES];
	ssize_t got = read(STDIN_FILENO, bytes, sizeof(bytes));
	if (got < 0 && io_would_block())
		return;
	Pb__FromHost message = PB__FROM_HOST__INIT;
	message.body_case = PB__FROM_HOST__BODY_INPUT;
	message.input = pb_bytes(bytes, got > 0 ? (size_t)got : 0);
	link_send(relay->link, &message.base);
	relay->input_sent += message.input.len;
	relay->input_open = got > 0;
}

// The program then gets SIGPIPE, as it would in a pipeline of its own.
static void output_break(struct stdio_relay *relay, int fd)
{
	Pb__FromHost message = PB__FROM_HOST__INIT;
	message.body_case = PB__FROM_HOST__BODY_CLOSE_OUTPUT;
	message.close_output = (uint32_t)fd;
	link_send(relay->link, &message.base);
	relay->output_broken[fd] = true;
}

// The descriptor is shared with other processes, so it is left blocking. Once poll() says that a
// pipe has room, it takes PIPE_BUF bytes at once.
static void output_step(struct stdio_relay *relay, int fd)
{
	struct buf *output = &relay->output[fd];
	size_t done = 0;
	while (done < output->len && poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, 0) > 0) {
		ssize_t sent = write(fd, output->at + done, MIN(output->len - done, PIPE_BUF));
		if (sent < 0 && io_would_block())
			break;
		if (sent < 0)
			output_break(relay, fd);
		done = sent < 0 ? output->len : done + (size_t)sent;
	}
	buf_consume(output, done);
	relay->output_written += done;
}

void stdio_relay_step(struct stdio_relay *relay, const struct pollfd fds[STDIO_RELAY_WATCHES])
{
	if (fds[0].revents)
		input_step(relay);
	output_step(relay, STDOUT_FILENO);
	output_step(relay, STDERR_FILENO);
}

struct err *stdio_relay_output(struct stdio_relay *relay, const Pb__Output *output)
{
	uint32_t fd = output->fd;
	if ((fd != STDOUT_FILENO && fd != STDERR_FILENO) ||
	    relay->output[fd].len > 2 * STDIO_WINDOW_BYTES)
		return err_new(ERR_FAILED, "the agent sends output that was not asked for; use the "
					   "agent that came with this sonde");
	if (relay->output_broken[fd])
		relay->output_written += output->data.len;
	else
		buf_put(&relay->output[fd], output->data.data, output->data.len);
	if (fd == STDOUT_FILENO && output->data.len)
		relay->mid_line = output->data.data[output->data.len - 1] != '\n';
	return NULL;
}

void stdio_relay_flush(struct stdio_relay *relay)
{
	for (int fd = 1; fd < 3; fd++) {
		io_write_all(fd, relay->output[fd].at, relay->output[fd].len);
		relay->output[fd].len = 0;
	}
}
