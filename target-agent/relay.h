// Carries the program's stdin, stdout and stderr over whichever link there is, a window at a time.
#pragma once

#include "proto/control.pb-c.h"
#include "proto/link.h"
#include "sonde/err.h"
#include "target-agent/backlog.h"

#define RELAY_WATCHES 3

// What becomes of output that the window has no room for.
enum overflow {
	OVERFLOW_WAITS,	 // as for any slow reader
	OVERFLOW_SPOOLS, // and waits once the spool is full, for a link that may be right back
	OVERFLOW_DROPS,	 // once the spool is full
};

struct relay {
	struct link *link;
	int fds[3];	  // our ends of the pipes; -1 once closed
	uint64_t left[3]; // to read before the output counts as complete; what follows is discarded
	struct buf input, scratch;
	bool input_ended;
	uint64_t input_received, input_written;
	struct backlog output;
	enum overflow overflow;
	uint64_t dropped_bytes, dropped_told;
	bool has_room;
	uint64_t ended_ns; // when the program did, until the output counts as complete; else 0
	uint64_t quiet_ns, step_ns; // how long nothing came since then, as of the last step
};

void relay_init(struct relay *relay, struct link *link);
void relay_deinit(struct relay *relay);

// Makes the pipes. The caller closes the program's ends.
MUST_USE struct err *relay_open(struct relay *relay, int program_ends[3]);

void relay_watch(const struct relay *relay, struct pollfd fds[RELAY_WATCHES]);
void relay_step(struct relay *relay);

// Moves output to the link, until that holds `enough` bytes. True if no more may go now.
bool relay_send(struct relay *relay, size_t enough);

// Empty bytes are the end of stdin.
void relay_input(struct relay *relay, ProtobufCBinaryData bytes);
void relay_close_output(struct relay *relay, uint32_t fd);

// Goes on from where a new link's host is, and says where that is.
void relay_resume(struct relay *relay, const Pb__Resume *request, Pb__Resumed *answer);

// The program has ended. A filter that it has left behind may still write its part, but a daemon
// must not keep the user waiting, so the output ends with the pipes, or else after a short while.
void relay_finish(struct relay *relay);
bool relay_is_done(const struct relay *relay);

// From now on output is only read, to spare whoever writes it from SIGPIPE.
void relay_discard(struct relay *relay);

// Whether any process may still write.
static inline bool relay_has_writers(const struct relay *relay)
{
	return relay->fds[STDOUT_FILENO] >= 0 || relay->fds[STDERR_FILENO] >= 0;
}
