#include "target-agent/relay.h"

#include <sys/ioctl.h>

#include "proto/message.h"
#include "sonde/io.h"
#include "sonde/limits.h"
#include "target-agent/owner.h"
#include "target-agent/shortage.h"
#include "target-agent/uplink.h"

#define OUTPUT_STEP_BYTES (32 * KIB)
#define OUTPUT_MEMORY_BYTES (2 * STDIO_WINDOW_BYTES)
#define OUTPUT_SPOOL_BYTES (64 * MIB)
#define TAIL_QUIET_NS (2 * NS_PER_S)
#define TAIL_MAX_NS (PROGRAM_PATIENCE_S * NS_PER_S)

void relay_init(struct relay *relay, struct link *link)
{
	*relay = (struct relay){ .link = link,
				 .fds = { -1, -1, -1 },
				 .left = { 0, UINT64_MAX, UINT64_MAX } };
	backlog_init(&relay->output, OUTPUT_MEMORY_BYTES, OUTPUT_SPOOL_BYTES);
}

void relay_deinit(struct relay *relay)
{
	ARRAY_EACH(fd, relay->fds)
		fd_release(fd);
	buf_deinit(&relay->input);
	buf_deinit(&relay->scratch);
	backlog_deinit(&relay->output);
}

struct err *relay_open(struct relay *relay, int program_ends[3])
{
	SCOPED_AS_OWNER; // or the program could not open /dev/stdout
	for (int fd = 0; fd < 3; fd++) {
		int ends[2];
		if (pipe2(ends, O_CLOEXEC) != 0)
			return shortage_of_descriptors(errno, "make a pipe");
		relay->fds[fd] = ends[fd == STDIN_FILENO];
		program_ends[fd] = ends[fd != STDIN_FILENO];
		io_set_nonblocking(relay->fds[fd]);
	}
	return NULL;
}

static bool has_more(const struct relay *relay, int fd)
{
	return relay->fds[fd] >= 0 && relay->left[fd];
}

static bool may_read(const struct relay *relay, int fd)
{
	return relay->fds[fd] >= 0 &&
	       (relay->has_room || !relay->left[fd] || relay->overflow == OVERFLOW_DROPS);
}

void relay_watch(const struct relay *relay, struct pollfd fds[RELAY_WATCHES])
{
	fds[0] = (struct pollfd){ .fd = relay->input.len ? relay->fds[0] : -1, .events = POLLOUT };
	for (int fd = 1; fd < 3; fd++)
		fds[fd] = (struct pollfd){ may_read(relay, fd) ? relay->fds[fd] : -1, POLLIN, 0 };
}

static void input_step(struct relay *relay)
{
	if (relay->fds[0] < 0)
		return;
	ssize_t done =
		relay->input.len ? write(relay->fds[0], relay->input.at, relay->input.len) : 0;
	if (done > 0) {
		buf_consume(&relay->input, (size_t)done);
		relay->input_written += (uint64_t)done;
		LINK_SEND(relay->link, INPUT_WRITTEN, input_written, relay->input_written);
	}
	if ((done < 0 && !io_would_block()) || (relay->input_ended && !relay->input.len))
		fd_release(&relay->fds[0]);
}

static void output_step(struct relay *relay, int fd)
{
	uint64_t most = relay->left[fd] ? relay->left[fd] : UINT64_MAX;
	relay->scratch.len = 0;
	ssize_t got =
		io_read_some(relay->fds[fd], &relay->scratch, (size_t)MIN(most, OUTPUT_STEP_BYTES));
	if (got == 0 || (got < 0 && !io_would_block()))
		fd_release(&relay->fds[fd]);
	if (got <= 0 || !relay->left[fd])
		return;
	relay->left[fd] -= relay->scratch.len;
	if (!relay->has_room) {
		relay->dropped_bytes += relay->scratch.len;
		return;
	}
	Pb__Output output = PB__OUTPUT__INIT;
	Pb__FromAgent message = PB__FROM_AGENT__INIT;
	output.fd = (uint32_t)fd;
	output.data = pb_bytes(relay->scratch.at, relay->scratch.len);
	message.body_case = PB__FROM_AGENT__BODY_OUTPUT;
	message.output = &output;
	backlog_add(&relay->output, &message.base);
}

static uint64_t unread_bytes(const struct relay *relay, int fd)
{
	int waiting = 0;
	if (relay->fds[fd] >= 0)
		ioctl(relay->fds[fd], FIONREAD, &waiting);
	return (uint64_t)waiting;
}

// Time in which the pipes hold something is the reader's, and does not count as quiet.
static void tail_step(struct relay *relay)
{
	uint64_t now_ns = clock_now_ns();
	relay->quiet_ns += relay->step_ns ? now_ns - relay->step_ns : 0;
	bool is_quiet = !unread_bytes(relay, STDOUT_FILENO) && !unread_bytes(relay, STDERR_FILENO);
	relay->step_ns = is_quiet ? now_ns : 0;
	if (relay->quiet_ns < TAIL_QUIET_NS && now_ns - relay->ended_ns < TAIL_MAX_NS)
		return;
	for (int fd = 1; fd < 3; fd++)
		relay->left[fd] = MIN(relay->left[fd], unread_bytes(relay, fd));
	relay->ended_ns = 0;
}

void relay_step(struct relay *relay)
{
	struct backlog *output = &relay->output;
	input_step(relay);
	relay->has_room = relay->overflow == OVERFLOW_WAITS
				  ? backlog_end(output) - output->stored < STDIO_WINDOW_BYTES
				  : backlog_make_room(output);
	for (int fd = 1; fd < 3; fd++)
		if (may_read(relay, fd))
			output_step(relay, fd);
	if (relay->ended_ns)
		tail_step(relay);
}

bool relay_send(struct relay *relay, size_t enough)
{
	struct buf *out = &relay->link->out;
	size_t unwritten = (size_t)(relay->output.sent - relay->output.stored);
	if (relay->overflow == OVERFLOW_WAITS && relay->dropped_told != relay->dropped_bytes) {
		LINK_SEND(relay->link, OUTPUT_DROPPED, output_dropped, relay->dropped_bytes);
		relay->dropped_told = relay->dropped_bytes;
	}
	if (unwritten >= STDIO_WINDOW_BYTES)
		return true;
	return backlog_send(&relay->output, out,
			    MIN(enough, out->len + STDIO_WINDOW_BYTES - unwritten));
}

void relay_input(struct relay *relay, ProtobufCBinaryData bytes)
{
	relay->input_ended |= !bytes.len;
	relay->input_received += bytes.len;
	if (relay->fds[0] >= 0)
		buf_put(&relay->input, bytes.data, bytes.len);
}

void relay_close_output(struct relay *relay, uint32_t fd)
{
	if (fd == STDOUT_FILENO || fd == STDERR_FILENO)
		fd_release(&relay->fds[fd]);
}

void relay_resume(struct relay *relay, const Pb__Resume *request, Pb__Resumed *answer)
{
	struct backlog *output = &relay->output;
	if (request->has_output_bytes && backlog_holds(output, request->output_bytes)) {
		backlog_rewind(output, request->output_bytes);
	} else {
		if (backlog_holds(output, request->earlier_output_bytes))
			backlog_acknowledge(output, request->earlier_output_bytes);
		backlog_rewind(output, output->stored);
	}
	relay->dropped_told = 0;
	answer->output_bytes = relay->output.sent;
	answer->input_received = relay->input_received;
	answer->input_written = relay->input_written;
}

void relay_finish(struct relay *relay)
{
	fd_release(&relay->fds[0]);
	relay->ended_ns = clock_now_ns();
}

bool relay_is_done(const struct relay *relay)
{
	return !has_more(relay, STDOUT_FILENO) && !has_more(relay, STDERR_FILENO) &&
	       relay->output.sent == backlog_end(&relay->output) &&
	       relay->dropped_told == relay->dropped_bytes;
}

void relay_discard(struct relay *relay)
{
	fd_release(&relay->fds[0]);
	relay->input.len = 0;
	relay->left[STDOUT_FILENO] = relay->left[STDERR_FILENO] = 0;
	backlog_deinit(&relay->output);
}
