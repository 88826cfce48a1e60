// The call tree, from the first frame down.
#include "host/report/report.h"

static void row_add(struct table *table, const struct profile *profile, const struct node *node)
{
	const Pb__Profile *in = profile->table;
	SCOPED_BUF struct buf label = { 0 };
	if (node->grouping == GROUP_SOURCE_LINE || node->grouping == GROUP_ADDRESS) {
		grouping_label(profile,
			       node->grouping == GROUP_ADDRESS ? GROUP_FUNCTION : GROUP_SOURCE_FILE,
			       node->subject, &label);
		buf_put_text(&label, ":");
	}
	if (node->depth)
		grouping_label(profile, node->grouping, node->subject, &label);
	VEC_PUSH(&table->depths, node->depth);
	table_add_text(table, "%s", node->depth ? buf_text(&label) : "Total");
	table_add_time(table, node->total.ns);
	table_add_time(table, node->self.ns);
	bool is_function = node->grouping == GROUP_FUNCTION || node->grouping == GROUP_ADDRESS;
	function_cells_add(table, profile,
			   is_function ? in->location_function[node->subject.location] : 0);
}

static int heat_compare(const void *a, const void *b)
{
	return ORDER(*(const uint64_t *)b, *(const uint64_t *)a);
}

static struct err *print(const struct report_request *request)
{
	SCOPED(table_deinit) struct table table = { 0 };
	struct nodes tree = { 0 };
	query_tree(request->profile, request->query, &tree);
	table.total_ns = tree.at[0].total.ns;
	table_add_column(&table, "Function Stack", CELL_TEXT, USE_ALWAYS);
	table_add_column(&table, "CPU Time:Total", CELL_TIME, USE_WITH_SHARE);
	table_add_column(&table, "CPU Time:Self", CELL_TIME, USE_ALWAYS);
	function_columns_add(&table);

	// A limit keeps the hottest nodes, which form a tree again, rather than the first branch.
	size_t limit = request->limit ? MIN(request->limit, tree.len) : tree.len;
	SCOPED_FREE uint64_t *heats = mem_zalloc(tree.len, sizeof(*heats));
	for (size_t i = 0; i < tree.len; i++)
		heats[i] = tree.at[i].total.ns;
	qsort(heats, tree.len, sizeof(*heats), heat_compare);
	uint64_t coolest_ns = heats[limit - 1];
	size_t ties = 0;
	while (ties < limit && heats[limit - 1 - ties] == coolest_ns)
		ties++;
	VEC_EACH(node, &tree)
		if (node->total.ns > coolest_ns || (node->total.ns == coolest_ns && ties && ties--))
			row_add(&table, request->profile, node);
	table_print(&table, &request->output);
	nodes_deinit(&tree);
	return NULL;
}

const struct report report_top_down = { "top-down", "the call tree, with total and own time",
					print };
