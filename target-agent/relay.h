// Carries the program's stdin, stdout and stderr over the link, a window at a time.
#pragma once

#include "proto/control.pb-c.h"
#include "proto/link.h"
#include "sonde/err.h"

#define RELAY_WATCHES 3

struct relay {
	struct link *link;
	int fds[3];	  // our ends of the pipes; -1 once closed
	uint64_t left[3]; // to read before a pipe is closed
	struct buf input, output;
	bool input_ended;
	uint64_t input_written, output_sent, output_acknowledged;
};

void relay_init(struct relay *relay, struct link *link);
void relay_deinit(struct relay *relay);

// Makes the pipes. The caller closes the program's ends.
MUST_USE struct err *relay_open(struct relay *relay, int program_ends[3]);

void relay_watch(const struct relay *relay, struct pollfd fds[RELAY_WATCHES]);
void relay_step(struct relay *relay);

// Empty bytes are the end of stdin.
void relay_input(struct relay *relay, ProtobufCBinaryData bytes);
void relay_close_output(struct relay *relay, uint32_t fd);

// The program has ended: pass on what the pipes hold now, whoever else still has them open.
void relay_finish(struct relay *relay);
bool relay_is_done(const struct relay *relay);
