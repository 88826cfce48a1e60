// What each action does with its arguments.
#pragma once

#include "host/cli/arguments.h"
#include "host/cli/terminal.h"
#include "host/report/report.h"
#include "sonde/signal_state.h"

enum exit_status {
	EXIT_DONE = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
	EXIT_PARTIAL = 3,
	EXIT_REGRESSION = 4,
};

// `status` is 0 to begin with. If the action sets another, that stands even beside an error.
struct invocation {
	const struct arguments *arguments;
	struct terminal *terminal;
	struct console *console;
	int status;
	struct signal_state signals; // as sonde was started
};

// What sonde exits with. `err` may be NULL.
static inline int invocation_status(const struct invocation *invocation, const struct err *err)
{
	if (invocation->status || !err)
		return invocation->status;
	return err->kind == ERR_USAGE ? EXIT_USAGE : EXIT_FAILED;
}

MUST_USE struct err *action_collect(struct invocation *invocation);
MUST_USE struct err *action_command(struct invocation *invocation);
MUST_USE struct err *action_reconnect(struct invocation *invocation); // `command reconnect`
MUST_USE struct err *action_clean(struct invocation *invocation);
MUST_USE struct err *action_report(struct invocation *invocation);
MUST_USE struct err *action_export(struct invocation *invocation);
MUST_USE struct err *action_diff(struct invocation *invocation);
MUST_USE struct err *action_import(struct invocation *invocation);
MUST_USE struct err *action_self_check(struct invocation *invocation);
MUST_USE struct err *action_context_values(struct invocation *invocation);
MUST_USE struct err *action_finalize(struct invocation *invocation);
MUST_USE struct err *action_help(struct invocation *invocation);
MUST_USE struct err *action_version(struct invocation *invocation);

// The name of a verb of `command`; NULL past the last.
const char *command_at(size_t index, const char **help);

// Answers a "?" that was given as a value.
void choices_print(const struct arguments *arguments);

// Plain text, fitted to the terminal if there is one.
struct output output_to_stdout(void);

// How a report is to be printed to stdout, from -format and -csv-delimiter.
MUST_USE struct err *output_from_arguments(const struct arguments *arguments,
					   struct output *output);
MUST_USE struct err *query_from_arguments(const struct arguments *arguments, struct query *query);

// Indented, in ASCII, and with the end of its line.
void json_print(const json_t *value, FILE *file);

// Prints the profile's warnings as messages, for when no summary shows them.
void warnings_print(const struct profile *profile, struct console *console);
