#include "host/unwind/stack_tree.h"

#include "host/unwind/code_facts.h"

#define NODES_MAX (1U << 21)

void stack_tree_deinit(struct stack_tree *tree)
{
	VEC_FREE(&tree->nodes);
	VEC_FREE(&tree->last);
	map_deinit(&tree->index);
}

static uint32_t child_get(struct stack_tree *tree, struct code_book *book, uint32_t parent,
			  struct walked_frame frame, bool is_base)
{
	uint32_t function = facts_function(book, &frame);
	bool is_leaf = !frame.slot && !frame.is_return && !is_base;
	uint64_t place = is_base ? 1 : is_leaf ? 2 : frame.slot; // no slot is either
	struct map_slot *slot =
		map_claim(&tree->index,
			  (uint64_t)parent << 32 | (is_leaf ? function : frame.location), place);
	if (!slot->value) {
		uint32_t base = is_base ? (uint32_t)tree->nodes.len : tree->nodes.at[parent].base;
		slot->value =
			VEC_PUSH(&tree->nodes, { frame, parent, function, base, SIGHTING_NONE });
	}
	return (uint32_t)slot->value;
}

uint32_t stack_tree_add(struct stack_tree *tree, struct code_book *book, uint32_t base,
			const struct walked_frame *frames, size_t count, bool are_base)
{
	struct u32_vec *last = &tree->last;
	uint32_t node = base;
	if (!tree->nodes.len)
		VEC_PUSH(&tree->nodes, { .seen = SIGHTING_NONE });
	tree->is_full |= tree->nodes.len + count > NODES_MAX;
	if (tree->is_full)
		return STACK_TREE_ROOT;
	for (size_t depth = 0; depth < count; depth++) {
		const struct walked_frame *frame = &frames[count - 1 - depth];
		const struct stack_node *old =
			depth < last->len ? &tree->nodes.at[last->at[depth]] : NULL;
		if (!are_base && old && old->parent == node && old->base == base &&
		    old->frame.slot == frame->slot && old->frame.location == frame->location) {
			node = last->at[depth];
			continue;
		}
		node = child_get(tree, book, node, *frame, are_base);
		last->len = depth;
		VEC_PUSH(last, node);
	}
	return node;
}
