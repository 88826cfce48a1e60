#include "host/session/stdio_relay.h"

#include "proto/message.h"
#include "sonde/io.h"
#include "sonde/limits.h"

#define STEP_BYTES (64 * KIB)

void stdio_relay_init(struct stdio_relay *relay, struct link *link, bool reads_input)
{
	*relay = (struct stdio_relay){ .link = link, .input_open = reads_input };
	async_init(&relay->reading.async);
	async_init(&relay->writing.async);
}

void stdio_relay_deinit(struct stdio_relay *relay)
{
	async_deinit(&relay->reading.async);
	async_deinit(&relay->writing.async);
	buf_deinit(&relay->reading.bytes);
	buf_deinit(&relay->writing.bytes);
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

static bool wants_input(const struct stdio_relay *relay)
{
	return relay->linked && relay->input_open && !relay->input_ended &&
	       !relay->reading.async.is_started && relay->input.len < STDIO_WINDOW_BYTES &&
	       input_is_ours();
}

void stdio_relay_watch(const struct stdio_relay *relay, struct pollfd fds[STDIO_RELAY_WATCHES])
{
	fds[0] = (struct pollfd){ .fd = wants_input(relay) ? STDIN_FILENO : -1, .events = POLLIN };
	fds[1] = (struct pollfd){ .fd = relay->reading.async.fd, .events = POLLIN };
	fds[2] = (struct pollfd){ .fd = relay->writing.async.fd, .events = POLLIN };
}

static void input_send(struct stdio_relay *relay, size_t from, size_t len)
{
	Pb__FromHost message = PB__FROM_HOST__INIT;
	message.body_case = PB__FROM_HOST__BODY_INPUT;
	message.input = len ? pb_bytes(relay->input.at + from, len) : pb_text("");
	link_send(relay->link, &message.base);
}

// A pager may have taken the input that poll() saw.
static void input_read(void *context)
{
	struct stdio_call *call = context;
	ssize_t got = read(STDIN_FILENO, call->bytes.at, STEP_BYTES);
	call->error = got < 0 ? errno : 0;
	call->bytes.len = (size_t)MAX(got, 0);
}

static void input_step(struct stdio_relay *relay, bool is_ready)
{
	struct stdio_call *call = &relay->reading;
	if (is_ready && wants_input(relay)) {
		call->bytes.len = 0;
		buf_room(&call->bytes, STEP_BYTES);
		async_start(&call->async, input_read, call);
	}
	if (!async_collect(&call->async) || call->error == EAGAIN || call->error == EINTR)
		return;
	buf_put(&relay->input, call->bytes.at, call->bytes.len);
	relay->input_ended = !call->bytes.len;
	if (relay->linked)
		input_send(relay, relay->input.len - call->bytes.len, call->bytes.len);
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
	if (relay->linked && relay->output_errors[fd] == EPIPE)
		link_send(relay->link, &message.base);
}

static void output_write(void *context)
{
	struct stdio_call *call = context;
	call->error = io_write_all(call->piece.fd, call->bytes.at, call->bytes.len) ? 0 : errno;
}

static void output_written(struct stdio_relay *relay)
{
	const struct stdio_call *call = &relay->writing;
	relay->output_written += call->piece.frame_bytes;
	relay->output_errors[call->piece.fd] = call->error;
	output_break(relay, call->piece.fd);
}

static void output_step(struct stdio_relay *relay)
{
	struct stdio_call *call = &relay->writing;
	if (async_collect(&call->async))
		output_written(relay);
	while (relay->pieces.len && !call->async.is_started) {
		call->piece = relay->pieces.at[0];
		call->bytes.len = 0;
		buf_put(&call->bytes, relay->output.at, call->piece.bytes);
		buf_consume(&relay->output, call->piece.bytes);
		memmove(relay->pieces.at, relay->pieces.at + 1,
			--relay->pieces.len * sizeof(*relay->pieces.at));
		if (relay->output_errors[call->piece.fd])
			relay->output_written += call->piece.frame_bytes;
		else
			async_start(&call->async, output_write, call);
	}
}

void stdio_relay_step(struct stdio_relay *relay, const struct pollfd fds[STDIO_RELAY_WATCHES])
{
	input_step(relay, fds[0].revents);
	output_step(relay);
}

bool stdio_relay_output(struct stdio_relay *relay, const Pb__Output *output, size_t frame_bytes)
{
	uint32_t fd = output->fd;
	if ((fd != STDOUT_FILENO && fd != STDERR_FILENO) || !output->data.len ||
	    relay->output_received - relay->output_written > 2 * STDIO_WINDOW_BYTES)
		return false;
	buf_put(&relay->output, output->data.data, output->data.len);
	if (!relay->pieces.len || VEC_LAST(&relay->pieces).fd != (int)fd ||
	    VEC_LAST(&relay->pieces).bytes >= STEP_BYTES)
		VEC_PUSH(&relay->pieces, { (int)fd });
	VEC_LAST(&relay->pieces).bytes += output->data.len;
	VEC_LAST(&relay->pieces).frame_bytes += frame_bytes;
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
		output_break(relay, fd);
}

int stdio_relay_failed_fd(const struct stdio_relay *relay)
{
	for (int fd = 1; fd < 3; fd++)
		if (relay->output_errors[fd] && relay->output_errors[fd] != EPIPE)
			return fd;
	return 0;
}

void stdio_relay_flush(struct stdio_relay *relay)
{
	relay->linked = false;
	output_step(relay);
	while (async_await(&relay->writing.async)) {
		output_written(relay);
		output_step(relay);
	}
}
