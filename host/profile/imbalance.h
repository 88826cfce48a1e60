// How evenly a query's metric is spread over the ranks or the hosts, row by row.
#pragma once

#include "host/profile/members.h"

// A member that has nothing of a row counts as 0 in it.
struct spread {
	struct subject subject; // any one that it stands for
	bool is_call;		// it is all of the subject's MPI call
	uint64_t sum, min, mean, max;
	uint32_t lowest, highest; // the first members that have `min` and `max`
	struct u32_vec outliers;  // members, in rising order
};

enum spread_rows {
	SPREAD_BY_GROUPS, // the query's groups but for host and rank, or else functions
	SPREAD_BY_WORK,	  // the same, but among functions all of an MPI call is one row
	SPREAD_BY_MPI_CALL,
};

struct imbalance {
	struct members members;
	VEC(struct spread) rows; // the greatest excess first; MPI calls by their sums
	struct spread total;
	// Its parts, except for SPREAD_BY_GROUPS. Time with no stack may be in MPI or outside it.
	struct spread in_mpi, outside_mpi, unsampled;
};

// Its time and memory grow with the samples, and not with members times rows.
void imbalance_init(struct imbalance *imbalance, const struct profile *profile,
		    const struct query *query, enum spread_rows rows);
void imbalance_deinit(struct imbalance *imbalance);

// A view of the query with the groups of the rows. Only its `groups` must be freed.
struct query imbalance_row_query(const struct query *query);

static inline void spread_find_mean(struct spread *spread, size_t members)
{
	spread->mean = MIN((spread->sum + members / 2) / MAX(members, 1), spread->max);
}

// What the slowest member would gain from an even spread.
static inline uint64_t spread_excess(const struct spread *spread)
{
	return spread->max - spread->mean;
}
