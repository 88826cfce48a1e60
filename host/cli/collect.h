// The steps of `collect`, for jobs, fleets and other actions, and its ways of stopping short of a
// collection.
#pragma once

#include "host/analysis/analysis.h"
#include "host/cli/actions.h"
#include "host/cli/interrupts.h"
#include "host/session/session.h"

// Set `invocation`, and leave the rest zero.
struct collect {
	struct invocation *invocation;
	struct connection *lent;	 // or NULL
	const struct analysis *analysis; // NULL when reconnecting
	const char *result_pattern;
	bool is_rank; // of a parallel job
	struct knobs knobs;
	struct ticket ticket;
	struct connection_options way;
	struct interrupts interrupts;
	struct launch launch;
	struct search search;
	struct output output;
	struct query query;
	struct result result;
	struct receipt receipt;
	struct session_outcome outcome;
};

void collect_deinit(struct collect *collect);

// Reads and checks the options. It looks at neither the target nor the result's folder.
MUST_USE struct err *collect_settings_read(struct collect *collect);

// Only those options that also bear on a collection that is picked up again.
MUST_USE struct err *collect_common_read(struct collect *collect);

// For a collection that is picked up again: the way to its target, from `result`.
MUST_USE struct err *collect_ticket_read(struct collect *collect);

// Whether the options ask for a plan or a list, and for no collection.
bool collect_only_looks(const struct collect *collect);

// Makes the plan, uploads the program, and issues the ticket.
MUST_USE struct err *collect_prepare(struct collect *collect, struct connection *connection,
				     Pb__Plan *plan);

// Takes signals from now on, with `collect->result` as the result.
MUST_USE struct err *collect_interrupts_catch(struct collect *collect, bool shares_terminal);

// For session_run(), with what is in `collect`.
struct session_setup collect_session_setup(struct collect *collect, struct connection *connection,
					   const Pb__Plan *plan);

// Whether the options leave finalization for later.
bool collect_defers(const struct collect *collect);

// All that follows collect_settings_read(), for one target and a result of its own.
MUST_USE struct err *collect_alone(struct collect *collect);

// Finalizes `result` and prints its summary, as far as the options want either.
MUST_USE struct err *collect_conclude(struct collect *collect);

// Why not all of the program's output was written, or NULL.
MUST_USE struct err *outcome_output_failure(const struct session_outcome *outcome);

// The other ends: there was nothing left to pick up, `result` is to be removed, or it runs on.
MUST_USE struct err *collect_conclude_over(struct collect *collect);
MUST_USE struct err *collect_cancelled(struct collect *collect);
void collect_detached_tell(const struct collect *collect, const char *where);

// As action_collect(), over a connection that is open. It calls connection_close() as usual.
MUST_USE struct err *collect_over(struct invocation *invocation, struct connection *connection);

// For `-dry-run`, from facts that were gathered with SURVEY_FILES_ONLY.
MUST_USE struct err *dry_run_print(const struct analysis *analysis, const struct knobs *knobs,
				   struct facts facts, const struct output *output,
				   struct console *console);

// For `-knob event-config=?`.
void event_names_print(struct facts facts);
