// Decides who called the outermost frame of a copy that ends early.
//
// The agent reads the rest of the stack only later, and the callers may have changed meanwhile,
// and changed back. So callers are taken in two cases:
// - They were seen before and after the sample, with no others between, and none of their calls is
//   in a loop. Then they cannot have been left.
// - No others were seen above that frame, and the frame and each of the sample's own functions
//   were seen below these many times. A read can mislead, if the callers changed just after its
//   sample. But reads catch the other callers at least as often as that, so the odds that all
//   mislead and none catches them halve with each sighting.
#pragma once

#include "host/unwind/stack_tree.h"

// How many reads it takes. One stack that is known to have existed counts for as much.
#define DEEP_JOIN_SIGHTINGS 10

// A sample whose copy ended early.
struct deep_cut {
	uint64_t slot;	     // of the return address that it lacks
	uint64_t inner_slot; // of the last that it has
	uint32_t function, base;
	uint32_t reads, item;	   // the thread's counts when it came
	uint32_t first, functions; // its functions, in `deep_join.functions`
	uint32_t caller;	   // the verdict: a node of the tree, or STACK_TREE_ROOT
};

// For one thread within one segment. All zeros is empty.
struct deep_join {
	struct stack_tree tree;
	VEC(struct deep_cut) cuts;
	struct u32_vec functions;
};

void deep_join_deinit(struct deep_join *join);

// Takes a cut with its slot, base and counts, and its frames. Gives its number, from 1.
uint32_t deep_join_add_cut(struct deep_join *join, struct code_book *book, struct deep_cut cut,
			   const struct walked_frame *frames, size_t count);

// Call it once, when the tree has all of the segment's stacks.
void deep_join_decide(struct deep_join *join, struct code_book *book);

// Appends the locations of a cut's callers, outermost first. False if it has none.
bool deep_join_callers(const struct deep_join *join, uint32_t cut, struct u32_vec *locations);
