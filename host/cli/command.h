// What `command` does with one collection, for a result that has several.
#pragma once

#include "host/cli/actions.h"
#include "host/session/ticket.h"

struct verb {
	const char *name, *help;
	Pb__Command__Verb verb;
	const char *done; // NULL for those that change nothing
};

// Set the first three, and open the result.
struct control {
	struct invocation *invocation;
	const struct verb *verb;
	uint64_t kill_after_ns;
	struct output output;
	struct result result;
	struct ticket ticket;
	struct parcel parcel;
	bool has_controller;
};

void control_deinit(struct control *control);

// Gives a Status, a failure that says why the command has to wait, or NULL if all is over.
MUST_USE struct err *control_ask(struct control *control, const Pb__FromAgent **answer);

// What `command status` says; `status` may be NULL.
json_t *status_json(const char *state, bool has_controller, const Pb__Status *status);
void status_line_print(const char *name, const char *state, const Pb__Status *status,
		       const char *remark);

MUST_USE struct err *control_answer_over(const struct control *control);

// For a result of several streams.
MUST_USE struct err *control_fleet(struct control *control);

#define NO_CONTROLLER "no controller: 'sonde command reconnect' gets the data"
