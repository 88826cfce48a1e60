// The one query engine: filters a profile's samples, and groups them into a list or a tree.
#pragma once

#include "host/profile/grouping.h"

struct filter {
	enum grouping column;
	bool negated;
	char *value; // owned
};

// All zeros asks for everything, by function.
struct query {
	VEC(enum grouping) groups;
	// A sample passes if it matches some plain filter of each column, and no negated one.
	// Filters on frames look at the innermost.
	VEC(struct filter) filters;
	bool no_inlines;   // inlined code counts as the function that it is in
	bool samples_only; // leaves out time that was counted and not sampled
};

void query_deinit(struct query *query);

// Parses "a,b" and "COLUMN=VALUE" or "COLUMN!=VALUE".
MUST_USE struct err *query_add_groups(struct query *query, const char *list);
MUST_USE struct err *query_add_filter(struct query *query, const char *text);

// A view of the query with other groups, for one call. Only its `groups` must be freed.
struct query query_regrouped(const struct query *query, enum grouping first, enum grouping second);

bool query_groups_by(const struct query *query, enum grouping grouping);

struct cost {
	uint64_t ns, spin_ns, overhead_ns, samples;
};

void cost_add(struct cost *sum, const struct cost *more);

// A row of a list, or a node of a tree.
struct node {
	struct subject subject; // any one that it stands for
	enum grouping grouping; // in a tree, which level it is
	uint32_t parent, depth;
	struct cost self, total;
};

VEC_DECLARE(nodes, struct node);

// One row for each combination of the groups, hottest first.
void query_list(const struct profile *profile, const struct query *query, struct nodes *rows);

// The call tree in pre-order, hottest child first; node 0 is the total. Groups such as thread are
// its first levels. Below them come the frames, by the query's first group of frames.
void query_tree(const struct profile *profile, const struct query *query, struct nodes *tree);
