// Reads from the command line what to sample, when, and how to get there.
#pragma once

#include "host/cli/arguments.h"
#include "host/session/launch.h"

// It also sets the ticket's patience, and whether it is detached.
MUST_USE struct err *launch_read(const struct arguments *arguments, struct launch *launch,
				 struct ticket *ticket);

// It leaves *ns, which is 0, as it is for never.
MUST_USE struct err *kill_after_read(const struct arguments *arguments, uint64_t *ns);

// What is given replaces what the route holds. With nothing given or held, the target stays NULL.
void route_read(const struct arguments *arguments, struct route *route);

// The same, for an action that is for this machine unless a target is named.
MUST_USE struct err *route_choose(const struct arguments *arguments, struct route *route,
				  struct connection_options *way);

// The result's ticket, with its route amended by the command line.
MUST_USE struct err *ticket_read(const struct arguments *arguments, const struct result *result,
				 struct ticket *ticket);
