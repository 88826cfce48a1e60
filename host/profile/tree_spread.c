#include "host/profile/tree_spread.h"

#include "host/base/sort.h"
#include "host/profile/bundles.h"

struct leaf {
	uint64_t member, node, weight;
};

struct climber {
	const struct nodes *tree;
	struct spread *spreads;
	uint32_t *holders; // how many members have each node
	// Of the member at hand: the nodes that it has, and their totals.
	struct u64_vec met;
	uint64_t *totals;
	bool *is_met;
};

static void leaf_add(struct climber *climber, const struct leaf *leaf)
{
	climber->totals[leaf->node] += leaf->weight;
	for (size_t node = leaf->node; !climber->is_met[node];
	     node = climber->tree->at[node].parent) {
		climber->is_met[node] = true;
		VEC_PUSH(&climber->met, node);
	}
}

// In pre-order, a node's children all come after it.
static void member_end(struct climber *climber, uint32_t member)
{
	VEC_SORT_BY_KEY(&climber->met);
	while (climber->met.len) {
		size_t node = climber->met.at[--climber->met.len];
		struct spread *spread = &climber->spreads[node];
		uint64_t total = climber->totals[node];
		climber->totals[climber->tree->at[node].parent] += total;
		climber->totals[node] = 0;
		climber->is_met[node] = false;
		spread->sum += total;
		spread->min = climber->holders[node]++ ? MIN(spread->min, total) : total;
		spread->highest = total > spread->max ? member : spread->highest;
		spread->max = MAX(spread->max, total);
	}
}

struct spread *tree_spreads(const struct profile *profile, const struct query *query,
			    const struct nodes *tree, const struct members *members)
{
	struct query by_stream = query_regrouped(query, GROUP_HOST, GROUP_RANK);
	struct bundles bundles;
	VEC(struct leaf) leaves = { 0 };
	by_stream.breadth = WEIGH_METRIC;
	bundles_gather(&bundles, profile, &by_stream, true);
	VEC_FREE(&by_stream.groups);
	for (size_t i = 0; i < bundles.len; i++) {
		const struct bundle *bundle = &bundles.at[i];
		uint32_t member = members->of_stream[subject_stream(profile, bundle->subject)];
		if (member != MEMBER_NONE)
			VEC_PUSH(&leaves,
				 { member, tree->of_stack[bundle->stack], bundle->weight });
	}
	VEC_FREE(&bundles);
	VEC_SORT_BY_KEY(&leaves);

	SCOPED_FREE uint32_t *holders = mem_zalloc(tree->len, sizeof(*holders));
	SCOPED_FREE uint64_t *totals = mem_zalloc(tree->len, sizeof(*totals));
	SCOPED_FREE bool *is_met = mem_zalloc(tree->len, sizeof(*is_met));
	struct spread *spreads = mem_zalloc(tree->len, sizeof(*spreads));
	struct climber climber = { tree, spreads, holders, .totals = totals, .is_met = is_met };
	for (size_t i = 0; i < leaves.len; i++) {
		leaf_add(&climber, &leaves.at[i]);
		if (i + 1 == leaves.len || leaves.at[i + 1].member != leaves.at[i].member)
			member_end(&climber, (uint32_t)leaves.at[i].member);
	}
	for (size_t node = 0; node < tree->len; node++) {
		spreads[node].min = holders[node] == members->streams.len ? spreads[node].min : 0;
		spread_find_mean(&spreads[node], members->streams.len);
	}
	VEC_FREE(&leaves);
	VEC_FREE(&climber.met);
	return spreads;
}
