// What another process needs to reach a collection that still runs. It lies in the result, for its
// owner's eyes only, and is removed when the collection is over.
#pragma once

#include "host/result/result.h"
#include "host/session/connection.h"

// The way to a target. It owns its strings, of which all but `target_text` may be NULL.
struct route {
	char *target_text, *ssh_config, *install_dir, *agent_path;
	struct str_vec identities;
	// Only for the agent that collects, which then listens as the login user. So it is neither
	// copied nor saved.
	bool sudo;
	struct target target; // parsed by route_options()
};

void route_copy(struct route *to, const struct route *from);
void route_deinit(struct route *route);

// The options borrow from the route.
MUST_USE struct err *route_options(struct route *route, struct connection_options *options);

// All zeros is empty.
struct ticket {
	char name[17], token[33];
	uint64_t controller; // this process
	uint64_t patience_ns;
	bool detached;
	struct route route;
};

MUST_USE struct err *ticket_issue(struct ticket *ticket);
void ticket_deinit(struct ticket *ticket);

// The result's stream must exist.
MUST_USE struct err *ticket_save(const struct ticket *ticket, const struct result *result);

// A route can name a command to run, so it is left empty unless this user made this very result.
MUST_USE struct err *ticket_load(struct ticket *ticket, const struct result *result);

// The message borrows from the ticket.
Pb__Ticket ticket_message(const struct ticket *ticket);

// What a refusal by the target means to the user.
MUST_USE struct err *ticket_refused(const char *target, Pb__Refusal__Cause cause);
