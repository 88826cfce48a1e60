// Puts a query's list or tree in order, and weighs its nodes.
#include "host/profile/bulk.h"
#include "host/profile/preorder.h"
#include "host/profile/sprouts.h"

struct scale {
	const struct profile *profile;
	const struct query *query;
	struct sprouts sprouts;
	struct u32_vec events;
	size_t *columns; // of each metric, its place in `events`
	// Of each sprout, the totals that order it: the metric's, CPU time, and each event's.
	uint64_t *heats;
	size_t heat_width;
};

void nodes_deinit(struct nodes *nodes)
{
	free(nodes->at);
	free(nodes->events.at);
	free(nodes->weights);
	free(nodes->of_stack);
	*nodes = (struct nodes){ 0 };
}

static void scale_init(struct scale *scale, const struct profile *profile,
		       const struct query *query, bool with_stacks)
{
	*scale = (struct scale){ profile, query,
				 .columns = mem_zalloc(metric_count(profile), sizeof(size_t)) };
	const struct sprouts *sprouts = &scale->sprouts;
	sprouts_grow(&scale->sprouts, profile, query, with_stacks);
	for (uint32_t metric = 1; metric < metric_count(profile); metric++)
		if (query_weighs(query, profile, metric))
			scale->columns[metric] = VEC_PUSH(&scale->events, metric);
	size_t width = scale->heat_width = scale->events.len ? 2 + scale->events.len : 1;
	scale->heats = bulk_zalloc(sprouts->list.len * width, sizeof(*scale->heats));
	for (size_t i = 0; i < sprouts->bundles.len; i++) {
		const struct bundle *bundle = &sprouts->bundles.at[i];
		size_t key = bundle->metric == query->metric ? 0
			     : bundle->metric == METRIC_CPU  ? 1
							     : 2 + scale->columns[bundle->metric];
		scale->heats[sprouts->places[i] * width + key] += bundle->weight;
	}
	for (size_t i = sprouts->list.len; i-- > 1;)
		for (size_t key = 0; key < width; key++)
			scale->heats[sprouts->list.at[i].parent * width + key] +=
				scale->heats[i * width + key];
}

static void scale_deinit(struct scale *scale)
{
	sprouts_deinit(&scale->sprouts);
	VEC_FREE(&scale->events);
	free(scale->columns);
	free(scale->heats);
}

// Hottest first; ties stay as they were met.
static int heat_compare(const void *left, const void *right, void *context)
{
	const struct scale *scale = context;
	size_t a = *(const uint32_t *)left;
	size_t b = *(const uint32_t *)right;
	for (size_t key = 0; key < scale->heat_width; key++) {
		int order = ORDER(scale->heats[b * scale->heat_width + key],
				  scale->heats[a * scale->heat_width + key]);
		if (order)
			return order;
	}
	return ORDER(a, b);
}

static struct cost bundle_cost(const struct scale *scale, const struct bundle *bundle)
{
	const Pb__Profile *in = scale->profile->table;
	enum function_kind kind =
		in->function_kind[in->location_function[bundle->subject.location]];
	uint64_t ns = bundle->metric == METRIC_CPU ? bundle->weight : 0;
	bool is_metric = bundle->metric == scale->query->metric;
	return (struct cost){
		.weight = is_metric ? bundle->weight : 0,
		.samples = is_metric && kind != FUNCTION_UNSAMPLED ? bundle->count : 0,
		.ns = ns,
		.spin_ns = kind == FUNCTION_SPIN ? ns : 0,
		.overhead_ns = kind == FUNCTION_OVERHEAD ? ns : 0,
	};
}

// Makes a node of each sprout in `order`, with its own weight as its total too. Gives the node of
// each sprout, which the caller frees.
static uint32_t *nodes_make(struct nodes *nodes, struct scale *scale, const uint32_t *order,
			    size_t count)
{
	const struct sprouts *sprouts = &scale->sprouts;
	uint32_t *node_of = bulk_zalloc(sprouts->list.len, sizeof(*node_of));
	*nodes =
		(struct nodes){ bulk_zalloc(count, sizeof(*nodes->at)), count, count, scale->events,
				bulk_zalloc(count * scale->events.len, sizeof(*nodes->weights)) };
	scale->events = (struct u32_vec){ 0 };
	for (uint32_t i = 0; i < count; i++) {
		const struct sprout *sprout = &sprouts->list.at[order[i]];
		node_of[order[i]] = i;
		nodes->at[i] = (struct node){ sprout->subject, sprout->grouping,
					      node_of[sprout->parent], sprout->depth };
	}
	for (size_t i = 0; i < sprouts->bundles.len; i++) {
		const struct bundle *bundle = &sprouts->bundles.at[i];
		struct cost cost = bundle_cost(scale, bundle);
		uint32_t node = node_of[sprouts->places[i]];
		cost_add(&nodes->at[node].self, &cost);
		nodes->at[node].total = nodes->at[node].self;
		if (bundle->metric == METRIC_CPU)
			continue;
		struct event_weight *event =
			nodes_weight(nodes, node, scale->columns[bundle->metric]);
		event->total = event->self += bundle->weight;
		event->self_hits += bundle->count;
		event->estimated_total = event->estimated_self += bundle->estimated_weight;
		event->estimated_hits += bundle->estimated_count;
	}
	return node_of;
}

void query_list(const struct profile *profile, const struct query *query, struct nodes *rows)
{
	SCOPED(scale_deinit) struct scale scale;
	scale_init(&scale, profile, query, false);
	SCOPED_FREE uint32_t *order = mem_zalloc(scale.sprouts.list.len, sizeof(*order));
	size_t count = 0;
	for (uint32_t i = 0; i < scale.sprouts.list.len; i++)
		if (scale.sprouts.list.at[i].depth == MAX(query->groups.len, 1))
			order[count++] = i;
	qsort_r(order, count, sizeof(*order), heat_compare, &scale);
	free(nodes_make(rows, &scale, order, count));
}

void query_tree(const struct profile *profile, const struct query *query, struct nodes *tree)
{
	SCOPED(scale_deinit) struct scale scale;
	scale_init(&scale, profile, query, true);
	size_t count = scale.sprouts.list.len;
	SCOPED_FREE uint32_t *parents = mem_zalloc(count, sizeof(*parents));
	for (size_t i = 0; i < count; i++)
		parents[i] = scale.sprouts.list.at[i].parent;
	SCOPED_FREE uint32_t *order = preorder_make(parents, count, heat_compare, &scale);
	SCOPED_FREE uint32_t *node_of = nodes_make(tree, &scale, order, count);
	for (size_t i = count; i-- > 1;) {
		uint32_t parent = tree->at[i].parent;
		cost_add(&tree->at[parent].total, &tree->at[i].total);
		for (size_t column = 0; column < tree->events.len; column++) {
			struct event_weight *sum = nodes_weight(tree, parent, column);
			sum->total += nodes_weight(tree, i, column)->total;
			sum->estimated_total += nodes_weight(tree, i, column)->estimated_total;
		}
	}
	tree->of_stack = bulk_zalloc(profile->table->n_stack_parent, sizeof(*tree->of_stack));
	for (size_t stack = 0; stack < profile->table->n_stack_parent; stack++)
		tree->of_stack[stack] = node_of[scale.sprouts.of_stack[stack].sprout];
}
