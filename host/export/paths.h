// Merges call trees by the names of their nodes: processes or functions of one name become one.
#pragma once

#include "host/profile/query.h"
#include "sonde/map.h"

struct path {
	uint32_t parent, name; // path 0 is the root, and a parent comes before its children
};

// All zeros is empty.
struct paths {
	VEC(struct path) list;
	struct str_vec names;
	struct map name_index, path_index;
};

// Appends a node's name. It is asked once for all the nodes of one function or other group.
typedef void node_namer(const void *context, const struct node *node, struct buf *out);

// Gives the path of each node, which the caller frees.
uint32_t *paths_add(struct paths *paths, const struct profile *profile, const struct nodes *tree,
		    node_namer *namer, const void *context);
void paths_deinit(struct paths *paths);

static inline const char *paths_name(const struct paths *paths, uint32_t path)
{
	return paths->names.at[paths->list.at[path].name];
}
