// The words that may follow an action or an option, gathered from the tables that define them.
// The help, the man page and completion all list these.
#pragma once

#include "host/cli/options.h"
#include "sonde/err.h"
#include "sonde/vec.h"

struct term {
	char *name;
	const char *help;    // may be empty
	const char *aliases; // separated by spaces; may be NULL
};

VEC_DECLARE(terms, struct term);

void terms_add(struct terms *terms, const char *name, const char *help);
void terms_deinit(struct terms *terms);

bool terms_have(const struct terms *terms, const char *name);

// The usage error for a word that is none of them. `what` is like "format".
MUST_USE struct err *terms_refuse(const struct terms *terms, const char *what, const char *word);

// These append. They add nothing where the word is free, or only a result knows its choices.
void terms_of_subject(struct terms *terms, enum action action);
void terms_of_kinds(struct terms *terms, enum action action); // its subjects, or export's formats
void terms_of_value(struct terms *terms, enum option option, enum action action);
void terms_of_knob(struct terms *terms, const char *name);
