// The whole stacks that one thread was seen to have within a segment, with the place of each frame.
#pragma once

#include "host/unwind/walk.h"

#define STACK_TREE_ROOT 0

// When stacks were seen, and how much they count for.
struct sighting {
	uint32_t weight;
	uint32_t reads;	     // that showed them, whether or not they count
	bool is_exact;	     // one of them is known to have existed
	uint32_t first_read; // how many reads the thread had had by the first of them
	uint32_t last_read;
	uint32_t last_item;   // the last of them was seen no earlier than this item
	bool is_rootless;     // their outermost frame has callers that could not be found
	uint32_t deep_weight; // the part of the weight that reads gave
	uint32_t openings;    // the part of the weight that the first sample of a deep run gave
};

struct stack_node {
	struct walked_frame frame; // the innermost has no slot, and stands for all of its function
	uint32_t parent, function;
	uint32_t base; // the nearest node that came from the sample, not from the read; or the root
	struct sighting seen;
};

// All zeros is empty. A parent comes before its children.
struct stack_tree {
	VEC(struct stack_node) nodes;
	struct map index;
	struct u32_vec last; // the nodes of the last stack, outermost first
	bool is_full;	     // it has left stacks out
};

void stack_tree_deinit(struct stack_tree *tree);

// Adds frames, innermost first, below `base`, and gives the node of the innermost. With `are_base`,
// their places are ignored, and the innermost becomes a base.
uint32_t stack_tree_add(struct stack_tree *tree, struct code_book *book, uint32_t base,
			const struct walked_frame *frames, size_t count, bool are_base);

static inline void sighting_add(struct sighting *sum, struct sighting more)
{
	sum->weight += more.weight;
	sum->openings += more.openings;
	sum->deep_weight += more.deep_weight;
	sum->reads += more.reads;
	sum->is_exact |= more.is_exact;
	sum->is_rootless |= more.is_rootless;
	sum->first_read = MIN(sum->first_read, more.first_read);
	sum->last_read = MAX(sum->last_read, more.last_read);
	sum->last_item = MAX(sum->last_item, more.last_item);
}

#define SIGHTING_NONE ((struct sighting){ .first_read = UINT32_MAX })
