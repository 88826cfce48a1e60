// From the logins of a fleet to its start.
#pragma once

#include "host/cli/collect.h"
#include "host/cli/squad.h"

// Returns once each member is ready, has failed, or was left out for being slow. It fails if none
// of those that are to run the program is ready.
MUST_USE struct err *muster(struct squad *squad);

// Makes collect->result, with a stream and its origin for each member.
MUST_USE struct err *muster_result(struct squad *squad, struct collect *collect);

// Says in the result why the members that are done and never began have no data.
void muster_absentees(const struct squad *squad, const struct result *result);

// Tells the ready members of one role to start, at one moment.
void muster_go(const struct squad *squad, bool watched, const char *result_dir);
