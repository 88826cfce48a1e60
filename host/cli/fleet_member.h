// A member's part in a collection: logs in, waits for the common start, and runs its session.
#pragma once

#include "host/cli/delegation.h"

MUST_USE struct err *member_collect(struct deputy *deputy, struct invocation *invocation);

// For -dry-run, and lists of events.
MUST_USE struct err *member_look(struct invocation *invocation);

// The squad's context is the result.
MUST_USE struct err *member_reconnect(struct deputy *deputy, struct invocation *invocation);
