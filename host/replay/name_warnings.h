// One warning for each module that matters and lacks names, with the command that mends it.
#pragma once

#include "host/replay/modules.h"

void name_warnings_add(struct str_vec *warnings, const struct modules *modules, uint64_t total_ns,
		       uint64_t samples);
