// The lists of hosts and ranks that filters take. grouping_matches() is built on them.
#pragma once

#include "host/profile/grouping.h"

// For GROUP_HOST and GROUP_RANK, whose values are lists: "0,8-15", or "login,node[01-16]".
bool stream_matches(const struct profile *profile, enum grouping grouping, uint32_t stream,
		    const char *value);

bool is_rank_list(const char *value);
