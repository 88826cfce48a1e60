// Connects our stdin, stdout and stderr to a remote program's. It never blocks on them, so that a
// pager or a stopped terminal holds up the program, and not the samples.
#pragma once

#include "host/base/async.h"
#include "proto/control.pb-c.h"
#include "proto/link.h"
#include "sonde/err.h"

#define STDIO_RELAY_WATCHES 3

struct output_piece {
	int fd;
	size_t bytes, frame_bytes;
};

// A read or a write, which another thread makes: the descriptors are shared with other processes,
// so they must be left blocking.
struct stdio_call {
	struct async async;
	struct output_piece piece;
	struct buf bytes;
	int error;
};

// Positions in the output count whole frames, as the agent does.
struct stdio_relay {
	struct link *link;
	bool linked; // the agent is listening
	bool input_open, input_ended;
	uint64_t input_written; // to the program; `input` holds what follows, in case it is lost
	struct buf input, output;
	VEC(struct output_piece) pieces; // of `output`
	struct stdio_call reading, writing;
	int output_errors[3]; // why a descriptor took no more, or 0
	uint64_t output_received, output_written;
	bool mid_line; // the program's stdout does not end with a newline
};

void stdio_relay_init(struct stdio_relay *relay, struct link *link, bool reads_input);
void stdio_relay_deinit(struct stdio_relay *relay);
void stdio_relay_watch(const struct stdio_relay *relay, struct pollfd fds[STDIO_RELAY_WATCHES]);
void stdio_relay_step(struct stdio_relay *relay, const struct pollfd fds[STDIO_RELAY_WATCHES]);

// False if the agent has no business sending this.
bool stdio_relay_output(struct stdio_relay *relay, const Pb__Output *output, size_t frame_bytes);
void stdio_relay_input_written(struct stdio_relay *relay, uint64_t written);

// Sends again what the last link lost. A new controller goes on from wherever the agent is.
void stdio_relay_resume(struct stdio_relay *relay, const Pb__Resumed *resumed, bool is_new);

// The descriptor that failed other than by losing its reader, or 0. Its output is dropped.
int stdio_relay_failed_fd(const struct stdio_relay *relay);

// Writes what is left, however long that takes.
void stdio_relay_flush(struct stdio_relay *relay);
