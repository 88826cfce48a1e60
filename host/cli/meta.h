// What a new result says of how it was made.
#pragma once

#include "host/base/json.h"
#include "host/cli/arguments.h"

json_t *meta_make(const struct arguments *arguments, const char *analysis,
		  const struct str_vec *command);
