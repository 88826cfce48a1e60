// The shape of a query's list or tree, with its nodes in the order in which they were met.
#pragma once

#include "host/profile/bundles.h"

struct sprout {
	struct subject subject;
	enum grouping grouping;
	uint32_t parent, depth;
	// Most nodes have one child, so only the others are in a map.
	uint32_t first_child;
	uint64_t first_key;
};

struct sprouts {
	VEC(struct sprout) list; // the first is the root
	struct bundles bundles;
	uint32_t *places; // the sprout of each bundle
	struct stack_sprout {
		uint32_t top, sprout; // `top` is the last level above its frames
	} * of_stack;		      // where each stack was first met; NULL in a list
};

void sprouts_grow(struct sprouts *sprouts, const struct profile *profile, const struct query *query,
		  bool with_stacks);
void sprouts_deinit(struct sprouts *sprouts);
