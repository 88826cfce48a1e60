// What `collect` shares with other actions, and its ways of stopping short of a collection.
#pragma once

#include "host/analysis/analysis.h"
#include "host/cli/actions.h"
#include "host/session/connection.h"

// As action_collect(), over a connection that is open. It calls connection_close() as usual.
MUST_USE struct err *collect_over(struct invocation *invocation, struct connection *connection);

// For `-dry-run`, from facts that were gathered with SURVEY_FILES_ONLY.
MUST_USE struct err *dry_run_print(const struct analysis *analysis, const struct knobs *knobs,
				   struct facts facts, const struct output *output,
				   struct console *console);

// For `-knob event-config=?`.
void event_names_print(struct facts facts);
