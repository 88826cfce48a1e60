// The ranks or the hosts that a profile's streams belong to.
#pragma once

#include "host/profile/query.h"

#define MEMBER_NONE UINT32_MAX

struct members {
	enum grouping grouping; // GROUP_RANK or GROUP_HOST
	struct u32_vec streams; // one of each member, in the order of ranks or of names
	uint32_t *of_stream;	// MEMBER_NONE for a stream of no member
};

// Those that ran the program, gave data, and pass the query's filters of hosts and ranks. They are
// ranks where there are any, unless the query groups by host and not by rank.
void members_init(struct members *members, const struct profile *profile,
		  const struct query *query);
void members_deinit(struct members *members);

// Appends a list that a filter takes: "0,8-15", or "a,b". The members are in rising order. After
// `most` items it ends with how many members are left.
void members_put_list(const struct members *members, const struct profile *profile,
		      const uint32_t *chosen, size_t count, size_t most, struct buf *out);

// As for qsort(): by the number of their ranks, or the names of their hosts.
int stream_order(const struct profile *profile, enum grouping grouping, uint32_t a, uint32_t b);

static inline bool stream_is_compared(const struct profile *profile, uint32_t stream)
{
	return profile->table->stream_state[stream] != STREAM_ABSENT &&
	       profile->table->stream_role[stream] != ROLE_WATCHED;
}

bool profile_has_ranks(const struct profile *profile);
bool query_passes_stream(const struct query *query, const struct profile *profile, uint32_t stream);
