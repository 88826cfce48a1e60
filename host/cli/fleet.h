// Actions on several targets at once. Each target has a process of its own: see delegation.h.
#pragma once

#include "host/cli/actions.h"

// Whether the options name a list of targets, or one to watch.
bool fleet_is_asked(const struct arguments *arguments);

MUST_USE struct err *fleet_collect(struct invocation *invocation);

// `command reconnect`, for a result of several streams.
MUST_USE struct err *fleet_reconnect(struct invocation *invocation);

// Runs an action for each target as if it were the only one, and joins what they print.
MUST_USE struct err *fleet_each(struct invocation *invocation,
				struct err *(*action)(struct invocation *invocation));
