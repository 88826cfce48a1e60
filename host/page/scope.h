// Says what a query leaves out, for a reader who did not see the command.
#pragma once

#include "host/profile/query.h"

// Its filters as options, or "". The caller frees it; it is not yet safe to print.
char *scope_describe(const struct query *query);
