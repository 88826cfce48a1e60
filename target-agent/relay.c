#include "target-agent/relay.h"

#include <sys/ioctl.h>

#include "proto/message.h"
#include "sonde/io.h"
#include "sonde/limits.h"

#define OUTPUT_STEP_BYTES (64 * KIB)

void relay_init(struct relay *relay, struct link *link)
{
	*relay = (struct relay){ .link = link,
				 .fds = { -1, -1, -1 },
				 .left = { 0, UINT64_MAX, UINT64_MAX } };
}

void relay_deinit(struct relay *relay)
{
	ARRAY_EACH(fd, relay->fds)
		fd_release(fd);
	buf_deinit(&relay->input);
	buf_deinit(&relay->output);
}

struct err *relay_open(struct relay *relay, int program_ends[3])
{
	for (int fd = 0; fd < 3; fd++) {
		int ends[2];
		if (pipe2(ends, O_CLOEXEC) != 0)
			return err_os(errno, "make a pipe");
		relay->fds[fd] = ends[fd == STDIN_FILENO];
		program_ends[fd] = ends[fd != STDIN_FILENO];
		io_set_nonblocking(relay->fds[fd]);
	}
	return NULL;
}

static bool window_is_open(const struct relay *relay)
{
	return relay->output_sent - relay->output_acknowledged < STDIO_WINDOW_BYTES;
}

void relay_watch(const struct relay *relay, struct pollfd fds[RELAY_WATCHES])
{
	fds[0] = (struct pollfd){ .fd = relay->input.len ? relay->fds[0] : -1, .events = POLLOUT };
	for (int fd = 1; fd < 3; fd++)
		fds[fd] = (struct pollfd){ .fd = window_is_open(relay) ? relay->fds[fd] : -1,
					   .events = POLLIN };
}

static void input_step(struct relay *relay)
{
	if (relay->fds[0] < 0)
		return;
	ssize_t done =
		relay->input.len ? write(relay->fds[0], relay->input.at, relay->input.len) : 0;
	if (done > 0) {
		buf_consume(&relay->input, (size_t)done);
		Pb__FromAgent message = PB__FROM_AGENT__INIT;
		message.body_case = PB__FROM_AGENT__BODY_INPUT_WRITTEN;
		message.input_written = relay->input_written += (uint64_t)done;
		link_send(relay->link, &message.base);
	}
	if ((done < 0 && !io_would_block()) || (relay->input_ended && !relay->input.len))
		fd_release(&relay->fds[0]);
}

static void output_step(struct relay *relay, int fd)
{
	if (relay->fds[fd] < 0 || !window_is_open(relay))
		return;
	relay->output.len = 0;
	ssize_t got = io_read_some(relay->fds[fd], &relay->output,
				   (size_t)MIN(relay->left[fd], OUTPUT_STEP_BYTES));
	if (got > 0) {
		Pb__Output output = PB__OUTPUT__INIT;
		Pb__FromAgent message = PB__FROM_AGENT__INIT;
		output.fd = (uint32_t)fd;
		output.data = pb_bytes(relay->output.at, relay->output.len);
		message.body_case = PB__FROM_AGENT__BODY_OUTPUT;
		message.output = &output;
		link_send(relay->link, &message.base);
		relay->output_sent += (uint64_t)got;
		relay->left[fd] -= (uint64_t)got;
	}
	if (got == 0 || !relay->left[fd] || (got < 0 && !io_would_block()))
		fd_release(&relay->fds[fd]);
}

void relay_step(struct relay *relay)
{
	input_step(relay);
	output_step(relay, STDOUT_FILENO);
	output_step(relay, STDERR_FILENO);
}

void relay_input(struct relay *relay, ProtobufCBinaryData bytes)
{
	relay->input_ended |= !bytes.len;
	if (relay->fds[0] >= 0)
		buf_put(&relay->input, bytes.data, bytes.len);
}

void relay_close_output(struct relay *relay, uint32_t fd)
{
	if (fd == STDOUT_FILENO || fd == STDERR_FILENO)
		fd_release(&relay->fds[fd]);
}

void relay_finish(struct relay *relay)
{
	fd_release(&relay->fds[0]);
	for (int fd = 1; fd < 3; fd++) {
		int waiting = 0;
		if (relay->fds[fd] >= 0 &&
		    (ioctl(relay->fds[fd], FIONREAD, &waiting) != 0 || !waiting))
			fd_release(&relay->fds[fd]);
		relay->left[fd] = (uint64_t)waiting;
	}
}

bool relay_is_done(const struct relay *relay)
{
	return relay->fds[STDOUT_FILENO] < 0 && relay->fds[STDERR_FILENO] < 0;
}
