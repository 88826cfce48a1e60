// What the lead of a squad and its members tell each other. Both are the same program.
#pragma once

#include "host/session/session.h"

#define DISPATCH_TEXT_BYTES (12 * KIB)

enum dispatch_kind {
	// From a member.
	DISPATCH_NOTE,
	DISPATCH_ALIVE,	   // its target has done something
	DISPATCH_READY,	   // it is logged in, and needs its place no more; the text is a host name
	DISPATCH_STANDING, // every one of these kinds has it
	DISPATCH_DONE,	   // the text is an error, or empty
	// From the lead.
	DISPATCH_GO,	// at the time in `number`; the text is the result's folder
	DISPATCH_STOP,	// with `request`
	DISPATCH_HURRY, // wait only `number` ns for a link that is lost
};

// How a member is doing.
struct standing {
	bool begun, paused, ended, troubled;
	struct run_state state;
	bool has_controller; // in the answer to a command
	uint64_t delay_ns;   // of its link, one way
	uint64_t began_ns;   // by the host's clock; 0 if unknown
	uint64_t elapsed_ns, samples, lost, bytes;
	struct session_outcome outcome;
	int status; // as its action would exit
};

struct dispatch {
	enum dispatch_kind kind;
	uint64_t number;
	struct standing standing;
	struct stop_request request;
	char text[DISPATCH_TEXT_BYTES];
};

// `standing` and `text` may be NULL. Longer text is cut.
void dispatch_send(int fd, enum dispatch_kind kind, uint64_t number,
		   const struct standing *standing, const char *text);

void dispatch_send_stop(int fd, const struct stop_request *request);

// It never waits. Gives 1 for a dispatch, 0 for none yet, and -1 if the other end is gone.
int dispatch_receive(int fd, struct dispatch *dispatch);
