// Connects our stdin, stdout and stderr to a remote program's. It never blocks on them, so that a
// pager or a stopped terminal holds up the program, and not the samples.
#pragma once

#include "proto/control.pb-c.h"
#include "proto/link.h"
#include "sonde/err.h"

#define STDIO_RELAY_WATCHES 3

struct stdio_relay {
	struct link *link;
	bool input_open;
	uint64_t input_sent, input_written;
	struct buf output[3]; // by descriptor
	bool output_broken[3];
	uint64_t output_written;
	bool mid_line; // the program's stdout does not end with a newline
};

void stdio_relay_deinit(struct stdio_relay *relay);
void stdio_relay_watch(const struct stdio_relay *relay, struct pollfd fds[STDIO_RELAY_WATCHES]);
void stdio_relay_step(struct stdio_relay *relay, const struct pollfd fds[STDIO_RELAY_WATCHES]);
MUST_USE struct err *stdio_relay_output(struct stdio_relay *relay, const Pb__Output *output);

// Writes what is left, however long that takes.
void stdio_relay_flush(struct stdio_relay *relay);
