// An invocation that is handed to a squad: each member gets the options that apply to its target.
#pragma once

#include "host/cli/actions.h"
#include "host/fleet/squad.h"

// It runs in the member's process, with the member's own invocation.
typedef struct err *member_work(struct deputy *deputy, struct invocation *invocation);

struct delegation {
	struct squad squad; // first, so that its callback can find the rest
	struct invocation *invocation;
	member_work *work;
	struct err *(*action)(struct invocation *invocation); // of delegation_each()
};

struct delegation delegation_make(struct invocation *invocation, member_work *work, void *context);
void delegation_close(struct delegation *delegation);

// Either adds the members.
MUST_USE struct err *delegation_to_targets(struct delegation *delegation);
MUST_USE struct err *delegation_to_streams(struct delegation *delegation,
					   const struct result *result);

MUST_USE struct err *delegation_open(struct delegation *delegation);

// In place of its work: runs an action for each member, and joins what they print.
MUST_USE struct err *delegation_each(struct delegation *delegation,
				     struct err *(*action)(struct invocation *invocation));

// They borrow from the user's arguments, and from the member.
struct arguments member_arguments(const struct delegation *delegation, struct member *member);

// Done if all its members did well, failed if none did, and else partial.
enum exit_status squad_status(const struct squad *squad);
