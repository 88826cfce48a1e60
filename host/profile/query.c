#include "host/profile/query.h"

#include "sonde/map.h"

void query_deinit(struct query *query)
{
	VEC_EACH(filter, &query->filters)
		free(filter->value);
	VEC_FREE(&query->filters);
	VEC_FREE(&query->groups);
}

struct query query_regrouped(const struct query *query, enum grouping first, enum grouping second)
{
	struct query view = *query;
	memset(&view.groups, 0, sizeof(view.groups));
	VEC_PUSH(&view.groups, first);
	VEC_PUSH(&view.groups, second);
	return view;
}

bool query_groups_by(const struct query *query, enum grouping grouping)
{
	VEC_EACH(group, &query->groups)
		if (*group == grouping)
			return true;
	return false;
}

struct err *query_add_groups(struct query *query, const char *list)
{
	SCOPED(str_vec_deinit) struct str_vec names = { 0 };
	str_vec_split(&names, list, ",");
	if (!names.len)
		return err_new(
			ERR_USAGE,
			"-group-by names no column; write one like 'module' or 'thread,function'");
	VEC_EACH(name, &names) {
		enum grouping grouping;
		TRY(grouping_find(*name + strspn(*name, " "), &grouping));
		if (!query_groups_by(query, grouping))
			VEC_PUSH(&query->groups, grouping);
	}
	return NULL;
}

struct err *query_add_filter(struct query *query, const char *text)
{
	const char *equals = strchr(text, '=');
	if (!equals || equals == text || !equals[1])
		return err_new(ERR_USAGE,
			       "'%s' is no filter; write COLUMN=VALUE or COLUMN!=VALUE, like "
			       "module=libc.so.6",
			       text);
	struct filter filter = { .negated = equals[-1] == '!' };
	SCOPED_FREE char *column = str_from(text, (size_t)(equals - text) - filter.negated);
	TRY(grouping_find(column, &filter.column));
	filter.value = str_dup(equals + 1);
	VEC_PUSH(&query->filters, filter);
	return NULL;
}

// Samples that no query can tell apart.
struct bundle {
	uint32_t stack;
	struct subject subject;
	struct cost cost;
};

VEC_DECLARE(bundles, struct bundle);

void cost_add(struct cost *sum, const struct cost *more)
{
	sum->ns += more->ns;
	sum->spin_ns += more->spin_ns;
	sum->overhead_ns += more->overhead_ns;
	sum->samples += more->samples;
}

static uint32_t visible_location(const Pb__Profile *table, const struct query *query,
				 uint32_t location)
{
	while (query->no_inlines && table->location_outer[location])
		location = table->location_outer[location];
	return location;
}

static bool passes(const struct profile *profile, const struct query *query, struct subject subject)
{
	unsigned required = 0;
	unsigned matched = 0;
	VEC_EACH(filter, &query->filters) {
		bool matches = grouping_matches(profile, filter->column, subject, filter->value);
		if (filter->negated && matches)
			return false;
		required |= (unsigned)!filter->negated << filter->column;
		matched |= (unsigned)matches << filter->column;
	}
	return matched == required;
}

static void bundles_gather(const struct profile *profile, const struct query *query,
			   struct bundles *bundles)
{
	const Pb__Profile *table = profile->table;
	SCOPED(map_deinit) struct map index = { 0 };
	VEC_RESERVE(bundles, table->n_stack_parent);
	for (size_t i = 0; i < table->n_sample_stack; i++) {
		uint32_t stack = table->sample_stack[i];
		struct map_slot *slot =
			map_claim(&index, (uint64_t)stack << 32 | table->sample_thread[i],
				  table->sample_cpu[i]);
		if (!slot->value) {
			uint32_t location =
				visible_location(table, query, table->stack_location[stack]);
			slot->value = 1 + VEC_PUSH(bundles, { stack,
							      { location, table->sample_thread[i],
								table->sample_cpu[i] },
							      { 0 } });
		}
		bundles->at[slot->value - 1].cost.ns += table->sample_weight_ns[i];
		bundles->at[slot->value - 1].cost.samples++;
	}
	size_t kept = 0;
	VEC_EACH(bundle, bundles) {
		enum function_kind kind =
			table->function_kind[table->location_function[bundle->subject.location]];
		bundle->cost.spin_ns = kind == FUNCTION_SPIN ? bundle->cost.ns : 0;
		bundle->cost.overhead_ns = kind == FUNCTION_OVERHEAD ? bundle->cost.ns : 0;
		bundle->cost.samples = kind == FUNCTION_UNSAMPLED ? 0 : bundle->cost.samples;
		if ((bundle->cost.samples || !query->samples_only) &&
		    passes(profile, query, bundle->subject))
			bundles->at[kept++] = *bundle;
	}
	bundles->len = kept;
}

// A tree in the order in which its nodes were met.
struct grower {
	const struct profile *profile;
	const struct query *query;
	struct nodes nodes;
	struct map children, by_stack;
	enum grouping frame_grouping;
	struct u32_vec pending, inlined;
};

static void grower_deinit(struct grower *grower)
{
	VEC_FREE(&grower->nodes);
	VEC_FREE(&grower->pending);
	VEC_FREE(&grower->inlined);
	map_deinit(&grower->children);
	map_deinit(&grower->by_stack);
}

static uint32_t child_of(struct grower *grower, uint32_t parent, enum grouping grouping,
			 struct subject subject)
{
	struct map_slot *slot = map_claim(&grower->children, parent,
					  grouping_key(grower->profile, grouping, subject));
	if (!slot->value)
		slot->value =
			VEC_PUSH(&grower->nodes, { .subject = subject,
						   .grouping = grouping,
						   .parent = parent,
						   .depth = grower->nodes.at[parent].depth + 1 });
	return (uint32_t)slot->value;
}

// Calls within one module or file stay in its node.
static uint32_t frame_descend(struct grower *grower, uint32_t node, struct subject subject)
{
	enum grouping grouping = grower->frame_grouping;
	const struct node *at = &grower->nodes.at[node];
	if (node && at->grouping == grouping &&
	    (grouping == GROUP_MODULE || grouping == GROUP_SOURCE_FILE) &&
	    grouping_key(grower->profile, grouping, at->subject) ==
		    grouping_key(grower->profile, grouping, subject))
		return node;
	return child_of(grower, node, grouping, subject);
}

static uint32_t stack_descend(struct grower *grower, uint32_t top, const struct bundle *bundle)
{
	const Pb__Profile *table = grower->profile->table;
	uint32_t node = 0;
	grower->pending.len = 0;
	for (uint32_t stack = bundle->stack;
	     stack && !(node = (uint32_t)map_get(&grower->by_stack, top, stack));
	     stack = table->stack_parent[stack])
		VEC_PUSH(&grower->pending, stack);
	node = node ? node : top;
	while (grower->pending.len) {
		uint32_t stack = grower->pending.at[--grower->pending.len];
		struct subject subject = bundle->subject;
		for (uint32_t at =
			     visible_location(table, grower->query, table->stack_location[stack]);
		     at; at = table->location_outer[at])
			VEC_PUSH(&grower->inlined, at);
		while (grower->inlined.len) {
			subject.location = grower->inlined.at[--grower->inlined.len];
			node = frame_descend(grower, node, subject);
		}
		if (node)
			map_claim(&grower->by_stack, top, stack)->value = node;
	}
	return node;
}

static void grow(struct grower *grower, bool with_stacks)
{
	const struct query *query = grower->query;
	struct bundles bundles = { 0 };
	bundles_gather(grower->profile, query, &bundles);
	VEC_PUSH(&grower->nodes, { .grouping = GROUPING_COUNT });
	for (size_t i = query->groups.len; i--;)
		if (grouping_is_of_frame(query->groups.at[i]))
			grower->frame_grouping = query->groups.at[i];
	VEC_EACH(bundle, &bundles) {
		uint32_t node = 0;
		VEC_EACH(group, &query->groups)
			if (!with_stacks || !grouping_is_of_frame(*group))
				node = child_of(grower, node, *group, bundle->subject);
		if (with_stacks)
			node = stack_descend(grower, node, bundle);
		else if (!node)
			node = child_of(grower, node, GROUP_FUNCTION, bundle->subject);
		cost_add(&grower->nodes.at[node].self, &bundle->cost);
	}
	VEC_FREE(&bundles);
	for (size_t i = grower->nodes.len; i--;) {
		struct node *node = &grower->nodes.at[i];
		cost_add(&node->total, &node->self);
		if (i)
			cost_add(&grower->nodes.at[node->parent].total, &node->total);
	}
}

// Hottest first; ties stay in the order in which they were met.
static int index_compare(const void *left, const void *right, void *context)
{
	const struct node *nodes = context;
	uint32_t a = *(const uint32_t *)left;
	uint32_t b = *(const uint32_t *)right;
	return nodes[a].total.ns != nodes[b].total.ns ? ORDER(nodes[b].total.ns, nodes[a].total.ns)
						      : ORDER(a, b);
}

static uint32_t *order_by_heat(const struct nodes *nodes)
{
	uint32_t *order = mem_zalloc(nodes->len, sizeof(*order));
	for (uint32_t i = 0; i < nodes->len; i++)
		order[i] = i;
	qsort_r(order, nodes->len, sizeof(*order), index_compare, nodes->at);
	return order;
}

void query_list(const struct profile *profile, const struct query *query, struct nodes *rows)
{
	SCOPED(grower_deinit) struct grower grower = { profile, query };
	grow(&grower, false);
	SCOPED_FREE uint32_t *order = order_by_heat(&grower.nodes);
	for (size_t i = 0; i < grower.nodes.len; i++)
		if (grower.nodes.at[order[i]].depth == MAX(query->groups.len, 1))
			VEC_PUSH(rows, grower.nodes.at[order[i]]);
}

// No recursion: a stack can be a hundred thousand frames deep. A parent is never cooler than its
// child, and was met earlier, so going by heat places each parent before its children.
void query_tree(const struct profile *profile, const struct query *query, struct nodes *tree)
{
	SCOPED(grower_deinit) struct grower grower = { profile, query };
	grow(&grower, true);
	size_t count = grower.nodes.len;
	SCOPED_FREE uint32_t *order = order_by_heat(&grower.nodes);
	SCOPED_FREE struct placing {
		uint32_t descendants, at, next_child_at;
	} *places = mem_zalloc(count, sizeof(*places));
	for (size_t i = count; i-- > 1;)
		places[grower.nodes.at[i].parent].descendants += places[i].descendants + 1;
	VEC_RESERVE(tree, count);
	tree->len = count;
	for (size_t i = 0; i < count; i++) {
		struct node node = grower.nodes.at[order[i]];
		struct placing *place = &places[order[i]];
		if (order[i]) {
			place->at = places[node.parent].next_child_at;
			places[node.parent].next_child_at += place->descendants + 1;
		}
		place->next_child_at = place->at + 1;
		node.parent = places[node.parent].at;
		tree->at[place->at] = node;
	}
}
