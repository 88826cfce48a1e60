// Parses the command line against the option table.
#pragma once

#include "host/cli/options.h"
#include "sonde/err.h"
#include "sonde/vec.h"

struct arguments {
	enum action action;
	char *subject;			     // the analysis, report or help topic; may be NULL
	struct str_vec values[OPTION_COUNT]; // a flag has one empty value
	struct str_vec program;
	struct str_vec notes;
	bool asks_choices; // some value was "?"
	enum option asked; // which one; OPTION_COUNT for the subject
};

// `words` leaves out the program's own name.
MUST_USE struct err *arguments_parse(struct arguments *arguments, size_t count, char *const *words);
void arguments_deinit(struct arguments *arguments);

// ACTION_NONE and OPTION_COUNT if there is none of that name or alias.
enum action action_by_name(const char *name);
enum option option_by_name(const char *name);

// NULL if it was not given.
static inline const char *argument(const struct arguments *arguments, enum option option)
{
	return arguments->values[option].len ? VEC_LAST(&arguments->values[option]) : NULL;
}

// These leave *value alone if the option was not given.
MUST_USE struct err *argument_seconds(const struct arguments *arguments, enum option option,
				      uint64_t *ns);
MUST_USE struct err *argument_count(const struct arguments *arguments, enum option option,
				    size_t *value);
