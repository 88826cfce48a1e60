// Grows a query's list or tree from its bundles, and puts it in order.
#include "host/profile/bundles.h"
#include "host/profile/preorder.h"
#include "host/profile/scan.h"

// Most nodes have one child, and most stacks lie under one thread or process, so the first of each
// is kept in an array, and only the others in a map.
struct first_child {
	uint64_t key;
	uint32_t node;
};

struct first_node {
	uint32_t top, node;
};

struct grower {
	const struct profile *profile;
	const struct query *query;
	struct nodes nodes; // in the order in which they were met
	VEC(struct first_child) first_children;
	struct first_node *first_nodes;
	struct map children, by_stack;
	enum grouping frame_grouping;
	struct u32_vec pending, inlined;
};

void nodes_deinit(struct nodes *nodes)
{
	free(nodes->at);
	free(nodes->events.at);
	free(nodes->weights);
	free(nodes->of_stack);
	*nodes = (struct nodes){ 0 };
}

static void grower_deinit(struct grower *grower)
{
	nodes_deinit(&grower->nodes);
	VEC_FREE(&grower->first_children);
	free(grower->first_nodes);
	VEC_FREE(&grower->pending);
	VEC_FREE(&grower->inlined);
	map_deinit(&grower->children);
	map_deinit(&grower->by_stack);
}

static uint32_t node_add(struct grower *grower, uint32_t parent, enum grouping grouping,
			 struct subject subject)
{
	uint32_t depth = grower->nodes.len ? grower->nodes.at[parent].depth + 1 : 0;
	VEC_PUSH(&grower->first_children, { 0 });
	return (uint32_t)VEC_PUSH(&grower->nodes, { subject, grouping, parent, depth });
}

static uint32_t child_of(struct grower *grower, uint32_t parent, enum grouping grouping,
			 struct subject subject)
{
	uint64_t key = grouping_key(grower->profile, grouping, subject);
	struct first_child first = grower->first_children.at[parent];
	if (!first.node) {
		first = (struct first_child){ key, node_add(grower, parent, grouping, subject) };
		grower->first_children.at[parent] = first;
	}
	if (first.key == key)
		return first.node;
	struct map_slot *slot = map_claim(&grower->children, parent, key);
	if (!slot->value)
		slot->value = node_add(grower, parent, grouping, subject);
	return (uint32_t)slot->value;
}

// Calls within one module or file stay in its node.
static uint32_t frame_descend(struct grower *grower, uint32_t node, struct subject subject)
{
	enum grouping grouping = grower->frame_grouping;
	const struct node *at = &grower->nodes.at[node];
	if ((grouping == GROUP_MODULE || grouping == GROUP_SOURCE_FILE) &&
	    at->grouping == grouping &&
	    grouping_key(grower->profile, grouping, at->subject) ==
		    grouping_key(grower->profile, grouping, subject))
		return node;
	return child_of(grower, node, grouping, subject);
}

static uint32_t known_node(const struct grower *grower, uint32_t top, uint32_t stack)
{
	struct first_node first = grower->first_nodes[stack];
	return first.top == top || !first.node ? first.node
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
		if (!grower->first_nodes[stack].node)
			grower->first_nodes[stack] = (struct first_node){ top, node };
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
		if (!grower->first_nodes || !grouping_is_of_frame(query->groups.at[i]))
			node = child_of(grower, node, query->groups.at[i], bundle->subject);
	if (grower->first_nodes)
		return stack_descend(grower, node, bundle);
	return node ? node : child_of(grower, node, GROUP_FUNCTION, bundle->subject);
}

static struct cost bundle_cost(const struct grower *grower, const struct bundle *bundle)
{
	const Pb__Profile *in = grower->profile->table;
	enum function_kind kind =
		in->function_kind[in->location_function[bundle->subject.location]];
	uint64_t ns = bundle->metric == METRIC_CPU ? bundle->weight : 0;
	bool is_metric = bundle->metric == grower->query->metric;
	return (struct cost){
		.weight = is_metric ? bundle->weight : 0,
		.samples = is_metric && kind != FUNCTION_UNSAMPLED ? bundle->count : 0,
		.ns = ns,
		.spin_ns = kind == FUNCTION_SPIN ? ns : 0,
		.overhead_ns = kind == FUNCTION_OVERHEAD ? ns : 0,
	};
}

static void weigh(struct grower *grower, const struct bundles *bundles, const uint32_t *places)
{
	struct nodes *nodes = &grower->nodes;
	SCOPED_FREE size_t *columns = mem_zalloc(metric_count(grower->profile), sizeof(*columns));
	for (uint32_t metric = 1; metric < metric_count(grower->profile); metric++)
		if (query_weighs(grower->query, grower->profile, metric))
			columns[metric] = VEC_PUSH(&nodes->events, metric);
	nodes->weights = mem_zalloc(nodes->len * nodes->events.len, sizeof(*nodes->weights));
	for (size_t i = 0; i < bundles->len; i++) {
		const struct bundle *bundle = &bundles->at[i];
		struct cost cost = bundle_cost(grower, bundle);
		cost_add(&nodes->at[places[i]].self, &cost);
		if (bundle->metric == METRIC_CPU)
			continue;
		struct event_weight *event =
			nodes_weight(nodes, places[i], columns[bundle->metric]);
		event->self += bundle->weight;
		event->self_hits += bundle->count;
	}
	for (size_t i = nodes->len; i--;) {
		struct node *node = &nodes->at[i];
		cost_add(&node->total, &node->self);
		if (i)
			cost_add(&nodes->at[node->parent].total, &node->total);
		for (size_t column = 0; column < nodes->events.len; column++) {
			struct event_weight *event = nodes_weight(nodes, i, column);
			event->total += event->self;
			nodes_weight(nodes, node->parent, column)->total += i ? event->total : 0;
		}
	}
}

static void grow(struct grower *grower, bool with_stacks)
{
	const struct query *query = grower->query;
	struct bundles bundles;
	bundles_gather(&bundles, grower->profile, query, with_stacks);
	if (with_stacks)
		grower->first_nodes = mem_zalloc(grower->profile->table->n_stack_parent,
						 sizeof(*grower->first_nodes));
	node_add(grower, 0, GROUPING_COUNT, (struct subject){ 0 });
	grower->frame_grouping = query_frame_grouping(query);
	SCOPED_FREE uint32_t *places = mem_zalloc(bundles.len, sizeof(*places));
	for (size_t i = 0; i < bundles.len; i++)
		places[i] = bundle_place(grower, &bundles.at[i]);
	weigh(grower, &bundles, places);
	VEC_FREE(&bundles);
}

// Hottest first, by the metric and then by whatever else is weighed; ties stay as they were met.
static int heat_compare(const void *left, const void *right, void *context)
{
	const struct nodes *nodes = context;
	uint32_t a = *(const uint32_t *)left;
	uint32_t b = *(const uint32_t *)right;
	int order = ORDER(nodes->at[b].total.weight, nodes->at[a].total.weight);
	order = order ? order : ORDER(nodes->at[b].total.ns, nodes->at[a].total.ns);
	for (size_t column = 0; !order && column < nodes->events.len; column++)
		order = ORDER(nodes_weight(nodes, b, column)->total,
			      nodes_weight(nodes, a, column)->total);
	return order ? order : ORDER(a, b);
}

static void nodes_pick(struct nodes *out, struct nodes *from, const uint32_t *order, size_t count)
{
	*out = (struct nodes){ mem_zalloc(count, sizeof(*out->at)), count, count, from->events,
			       mem_zalloc(count * from->events.len, sizeof(*out->weights)) };
	for (size_t i = 0; i < count; i++) {
		out->at[i] = from->at[order[i]];
		for (size_t column = 0; column < out->events.len; column++)
			*nodes_weight(out, i, column) = *nodes_weight(from, order[i], column);
	}
	from->events = (struct u32_vec){ 0 };
}

void query_list(const struct profile *profile, const struct query *query, struct nodes *rows)
{
	SCOPED(grower_deinit) struct grower grower = { profile, query };
	grow(&grower, false);
	SCOPED_FREE uint32_t *order = mem_zalloc(grower.nodes.len, sizeof(*order));
	size_t count = 0;
	for (uint32_t i = 0; i < grower.nodes.len; i++)
		if (grower.nodes.at[i].depth == MAX(query->groups.len, 1))
			order[count++] = i;
	qsort_r(order, count, sizeof(*order), heat_compare, &grower.nodes);
	nodes_pick(rows, &grower.nodes, order, count);
}

void query_tree(const struct profile *profile, const struct query *query, struct nodes *tree)
{
	SCOPED(grower_deinit) struct grower grower = { profile, query };
	grow(&grower, true);
	size_t count = grower.nodes.len;
	SCOPED_FREE uint32_t *parents = mem_zalloc(count, sizeof(*parents));
	SCOPED_FREE uint32_t *places = mem_zalloc(count, sizeof(*places));
	for (size_t i = 0; i < count; i++)
		parents[i] = grower.nodes.at[i].parent;
	SCOPED_FREE uint32_t *order = preorder_make(parents, count, heat_compare, &grower.nodes);
	nodes_pick(tree, &grower.nodes, order, count);
	for (uint32_t i = 0; i < count; i++) {
		places[order[i]] = i;
		tree->at[i].parent = places[tree->at[i].parent];
	}
	tree->of_stack = mem_zalloc(profile->table->n_stack_parent, sizeof(*tree->of_stack));
	for (size_t stack = 0; stack < profile->table->n_stack_parent; stack++)
		tree->of_stack[stack] = places[grower.first_nodes[stack].node];
}
