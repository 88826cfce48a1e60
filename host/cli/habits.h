// What people type because VTune or perf taught them to.
#pragma once

#include "host/cli/arguments.h"

// What to write in place of an action or an option of theirs, as it was typed; or NULL.
const char *habit_remedy(const char *word);

// Takes a value of a form that only VTune has. False for any other.
bool habit_take(struct arguments *arguments, enum option option, const char *value);
