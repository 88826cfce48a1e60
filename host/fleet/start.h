// From the logins of a fleet to its common start.
#pragma once

#include "host/fleet/squad.h"

// Returns once each member is ready, has failed, or was left out for being slow. It fails if none
// of those that are to run the program is ready. With a `given_ns` of 0, what is slow is judged by
// how the others did.
MUST_USE struct err *start_gather(struct squad *squad, uint64_t given_ns);

// Gives a new result a stream and its origin for each member. If that fails, it is removed.
MUST_USE struct err *start_claim_streams(struct squad *squad, struct result *result);

// Says in the result why the members that are done and never began have no data.
void start_record_absent(const struct squad *squad, const struct result *result);

// Tells the ready members of one role to start, at one moment.
void start_order(const struct squad *squad, bool watched, const char *result_dir);
