#include "host/profile/sprouts.h"

#include "host/profile/bulk.h"
#include "host/profile/scan.h"

struct grower {
	const struct profile *profile;
	const struct query *query;
	struct sprouts *out;
	enum grouping frame_grouping;
	struct map children, by_stack; // all but the first of each
	struct u32_vec pending, inlined;
};

static uint32_t sprout_add(struct grower *grower, uint32_t parent, enum grouping grouping,
			   struct subject subject)
{
	uint32_t depth = grower->out->list.at[parent].depth + 1;
	return (uint32_t)VEC_PUSH(&grower->out->list, { subject, grouping, parent, depth });
}

static uint32_t child_of(struct grower *grower, uint32_t parent, enum grouping grouping,
			 struct subject subject)
{
	uint64_t key = grouping_key(grower->profile, grouping, subject);
	struct sprout *above = &grower->out->list.at[parent];
	if (!above->first_child) {
		above->first_key = key;
		above->first_child = (uint32_t)grower->out->list.len;
		return sprout_add(grower, parent, grouping, subject);
	}
	if (above->first_key == key)
		return above->first_child;
	struct map_slot *slot = map_claim(&grower->children, parent, key);
	if (!slot->value)
		slot->value = sprout_add(grower, parent, grouping, subject);
	return (uint32_t)slot->value;
}

// Calls within one module or file stay in its node.
static uint32_t frame_descend(struct grower *grower, uint32_t node, struct subject subject)
{
	enum grouping grouping = grower->frame_grouping;
	const struct sprout *at = &grower->out->list.at[node];
	if ((grouping == GROUP_MODULE || grouping == GROUP_SOURCE_FILE) &&
	    at->grouping == grouping &&
	    grouping_key(grower->profile, grouping, at->subject) ==
		    grouping_key(grower->profile, grouping, subject))
		return node;
	return child_of(grower, node, grouping, subject);
}

static uint32_t known_node(const struct grower *grower, uint32_t top, uint32_t stack)
{
	struct stack_sprout first = grower->out->of_stack[stack];
	return first.top == top || !first.sprout ? first.sprout
						 : (uint32_t)map_get(&grower->by_stack, top, stack);
}

static uint32_t stack_descend(struct grower *grower, uint32_t top, const struct bundle *bundle)
{
	const Pb__Profile *table = grower->profile->table;
	uint32_t node = 0;
	for (uint32_t stack = bundle->stack; stack && !(node = known_node(grower, top, stack));
	     stack = table->stack_parent[stack])
		VEC_PUSH(&grower->pending, stack);
	node = node ? node : top;
	while (grower->pending.len) {
		uint32_t stack = grower->pending.at[--grower->pending.len];
		struct subject subject = bundle->subject;
		for (uint32_t at =
			     query_location(grower->query, table, table->stack_location[stack]);
		     at; at = table->location_outer[at])
			VEC_PUSH(&grower->inlined, at);
		while (grower->inlined.len) {
			subject.location = grower->inlined.at[--grower->inlined.len];
			node = frame_descend(grower, node, subject);
		}
		if (!grower->out->of_stack[stack].sprout)
			grower->out->of_stack[stack] = (struct stack_sprout){ top, node };
		else if (node)
			map_claim(&grower->by_stack, top, stack)->value = node;
	}
	return node;
}

static uint32_t bundle_place(struct grower *grower, const struct bundle *bundle)
{
	const struct query *query = grower->query;
	uint32_t node = 0;
	for (size_t i = 0; i < query->groups.len; i++)
		if (!grower->out->of_stack || !grouping_is_of_frame(query->groups.at[i]))
			node = child_of(grower, node, query->groups.at[i], bundle->subject);
	if (!grower->out->of_stack)
		return node ? node : child_of(grower, node, GROUP_FUNCTION, bundle->subject);
	node = stack_descend(grower, node, bundle);
	return query->tasks_as_leaves && bundle->subject.task
		       ? child_of(grower, node, GROUP_TASK, bundle->subject)
		       : node;
}

void sprouts_grow(struct sprouts *sprouts, const struct profile *profile, const struct query *query,
		  bool with_stacks)
{
	size_t stacks = with_stacks ? profile->table->n_stack_parent : 1;
	struct grower grower = { profile, query, sprouts, query_frame_grouping(query) };
	*sprouts = (struct sprouts){ 0 };
	bundles_gather(&sprouts->bundles, profile, query, with_stacks);
	sprouts->places = mem_zalloc(sprouts->bundles.len, sizeof(*sprouts->places));
	if (with_stacks)
		sprouts->of_stack = bulk_zalloc(stacks, sizeof(*sprouts->of_stack));
	VEC_RESERVE_BULK(&sprouts->list, 2 * stacks);
	VEC_PUSH(&sprouts->list, { .grouping = GROUPING_COUNT });
	for (size_t i = 0; i < sprouts->bundles.len; i++)
		sprouts->places[i] = bundle_place(&grower, &sprouts->bundles.at[i]);
	VEC_FREE(&grower.pending);
	VEC_FREE(&grower.inlined);
	map_deinit(&grower.children);
	map_deinit(&grower.by_stack);
}

void sprouts_deinit(struct sprouts *sprouts)
{
	VEC_FREE(&sprouts->list);
	VEC_FREE(&sprouts->bundles);
	free(sprouts->places);
	free(sprouts->of_stack);
}
