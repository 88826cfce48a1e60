// The call tree, from the first frame down.
#include "host/profile/bulk.h"
#include "host/profile/tree_spread.h"
#include "host/report/spreads.h"

// As text, only the query's metric has both its columns, and preemption has none.
static void pair_add(struct table *table, const struct report_request *request, uint32_t metric)
{
	bool is_chosen = metric == request->query->metric;
	bool is_major = metric == METRIC_CPU || metric_is_blocking(request->profile, metric);
	metric_column_add(table, request->profile, metric, ":Total",
			  is_chosen  ? USE_WITH_SHARE
			  : is_major ? USE_IF_FILLED
				     : USE_DATA_ONLY);
	if (metric_is_wait(request->profile, metric))
		estimated_column_add(table, request->profile, request->query, metric,
				     ":Total:Estimated");
	metric_column_add(table, request->profile, metric, ":Self",
			  is_chosen ? USE_ALWAYS : USE_DATA_ONLY);
}

static void pairs_fill(struct table *table, const struct profile *profile, const struct nodes *tree,
		       size_t node)
{
	if (profile_has_cpu_time(profile)) {
		table_add_time(table, tree->at[node].total.ns);
		table_add_time(table, tree->at[node].self.ns);
	}
	for (size_t column = 0; column < tree->events.len; column++) {
		table_add_count(table, nodes_weight(tree, node, column)->total);
		if (metric_is_wait(profile, tree->events.at[column]))
			table_add_count(table, nodes_weight(tree, node, column)->estimated_total);
		table_add_count(table, nodes_weight(tree, node, column)->self);
	}
}

static struct err *print(const struct report_request *request)
{
	const struct profile *profile = request->profile;
	SCOPED(table_deinit) struct table table = { 0 };
	SCOPED_NODES struct nodes tree = { 0 };
	struct query query = *request->query;
	query.breadth = WEIGH_TIMES;
	query.tasks_as_leaves = !query_groups_by(&query, GROUP_TASK);
	query_tree(profile, &query, &tree);
	report_note_misses(request, tree.len - 1);
	SCOPED(members_deinit) struct members members;
	members_init(&members, profile, &query);
	SCOPED_FREE struct spread *spreads =
		spreads_are_shown(request) && query.metric != metric_of_tasks(profile)
			? tree_spreads(profile, &query, &tree, &members)
			: NULL;
	table.total = tree.at[0].total.weight;
	table_add_column(&table, "Function Stack", CELL_TEXT, USE_KEY);
	if (profile_has_cpu_time(profile))
		pair_add(&table, request, METRIC_CPU);
	for (size_t column = 0; column < tree.events.len; column++)
		pair_add(&table, request, tree.events.at[column]);
	if (spreads)
		spread_columns_add(&table, request, &members, true);
	function_columns_add(&table);
	VEC_RESERVE_BULK(&table.cells, tree.len * table.columns.len);
	for (size_t i = 0; i < tree.len; i++) {
		const struct node *node = &tree.at[i];
		VEC_PUSH(&table.depths, node->depth);
		frame_cell_add(&table, profile, node);
		pairs_fill(&table, profile, &tree, i);
		if (spreads)
			spread_cells_add(&table, request, &members, &spreads[i], true);
		frame_details_add(&table, profile, node);
	}
	TRY(report_print(request, &table));
	if (spreads)
		spread_note_brief(request, &members);
	return NULL;
}

const struct report report_top_down = { "top-down", "the call tree, with total and own time",
					print };
