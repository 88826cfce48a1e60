// Finds the row of a query's list that an entry, or a node of its tree, belongs to.
#pragma once

#include "host/profile/query.h"
#include "sonde/map.h"

// Equal for two subjects if they belong in one row of the query's list.
struct row_key {
	uint64_t first, second;
};

struct row_key row_key_of(const struct profile *profile, const struct query *query,
			  struct subject subject);

// The same for the nodes of a tree, where the functions that are inlined at one address differ.
struct row_key node_key_of(const struct profile *profile, const struct node *node);

struct row_index {
	const struct profile *profile;
	const struct query *query;
	struct map rows;
};

// Only the first `count` rows can be found.
void row_index_init(struct row_index *index, const struct profile *profile,
		    const struct query *query, const struct nodes *rows, size_t count);
void row_index_deinit(struct row_index *index);

// SIZE_MAX if it has none.
size_t row_index_find(const struct row_index *index, struct subject subject);
