// Each function between its callers and its callees, as gprof prints a call graph.
#include "host/profile/row_index.h"
#include "host/report/columns.h"

// A function, or a call from one to another. A stack that has it several times counts once.
struct part {
	uint32_t node; // of the function or the callee, for its names
	uint32_t from, to;
	uint32_t open; // how often it is on the path in hand
	uint64_t total, self, other_total;
};

VEC_DECLARE(parts, struct part);

struct graph {
	const struct report_request *request;
	struct nodes tree;
	struct parts functions, calls;
	struct map function_index, call_index;
	size_t other; // the column of the tree's events that is shown beside the metric, if any
	bool has_other;
};

struct step {
	uint32_t function, call; // the second is UINT32_MAX for a first frame
};

static void graph_deinit(struct graph *graph)
{
	nodes_deinit(&graph->tree);
	VEC_FREE(&graph->functions);
	VEC_FREE(&graph->calls);
	map_deinit(&graph->function_index);
	map_deinit(&graph->call_index);
}

static uint32_t part_enter(struct graph *graph, struct parts *parts, struct map_slot *slot,
			   struct part fresh)
{
	if (!slot->value)
		slot->value = 1 + VEC_PUSH(parts, fresh);
	struct part *part = &parts->at[slot->value - 1];
	const struct node *node = &graph->tree.at[fresh.node];
	part->self += node->self.weight;
	if (!part->open++) {
		part->total += node->total.weight;
		if (graph->has_other)
			part->other_total +=
				nodes_weight(&graph->tree, fresh.node, graph->other)->total;
	}
	return (uint32_t)slot->value - 1;
}

// Levels such as threads are nodes like any other, and so appear as the callers of first frames.
static void graph_fill(struct graph *graph)
{
	VEC(struct step) path = { 0 };
	for (uint32_t at = 1; at < graph->tree.len; at++) {
		const struct node *node = &graph->tree.at[at];
		for (; path.len && path.len >= node->depth; path.len--) {
			graph->functions.at[VEC_LAST(&path).function].open--;
			if (path.len > 1)
				graph->calls.at[VEC_LAST(&path).call].open--;
		}
		struct row_key key = node_key_of(graph->request->profile, node);
		struct step step = { part_enter(graph, &graph->functions,
						map_claim(&graph->function_index, key.first,
							  key.second),
						(struct part){ at }),
				     UINT32_MAX };
		if (path.len) {
			uint32_t caller = VEC_LAST(&path).function;
			step.call = part_enter(graph, &graph->calls,
					       map_claim(&graph->call_index, caller, step.function),
					       (struct part){ at, caller, step.function });
		}
		VEC_PUSH(&path, step);
	}
	VEC_FREE(&path);
}

static int heat_compare(const struct part *a, const struct part *b)
{
	return a->total != b->total ? ORDER(b->total, a->total) : ORDER(a->node, b->node);
}

static int function_compare(const void *a, const void *b, void *functions)
{
	const struct part *all = functions;
	return heat_compare(&all[*(const uint32_t *)a], &all[*(const uint32_t *)b]);
}

static int by_caller(const void *left, const void *right)
{
	const struct part *a = left;
	const struct part *b = right;
	return a->from != b->from ? ORDER(a->from, b->from) : heat_compare(a, b);
}

// The hottest caller comes last, next to the function.
static int by_callee(const void *left, const void *right)
{
	const struct part *a = left;
	const struct part *b = right;
	return a->to != b->to ? ORDER(a->to, b->to) : heat_compare(b, a);
}

static void row_add(struct table *table, const struct graph *graph, const char *relation,
		    uint32_t function, const struct part *weights)
{
	const struct node *node = &graph->tree.at[graph->functions.at[function].node];
	VEC_PUSH(&table->depths, weights == &graph->functions.at[function] ? 0 : 2);
	frame_cell_add(table, graph->request->profile, node);
	table_add_name(table, relation);
	table_add_count(table, weights->total);
	table_add_count(table, weights->self);
	if (graph->has_other)
		table_add_count(table, weights->other_total);
	frame_details_add(table, graph->request->profile, node);
}

static void rows_add(struct table *table, struct graph *graph)
{
	size_t count = graph->functions.len;
	SCOPED_FREE uint32_t *order = mem_zalloc(count, sizeof(*order));
	for (uint32_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(*order), function_compare, graph->functions.at);
	struct parts *out = &graph->calls;
	struct parts in = { 0 };
	for (size_t i = 0; i < out->len; i++)
		VEC_PUSH(&in, out->at[i]);
	VEC_SORT(&in, by_callee);
	VEC_SORT(out, by_caller);
	for (size_t i = 0; i < count; i++) {
		uint32_t function = order[i];
		size_t first = table_rows(table);
		for (size_t at = function ? VEC_COUNT_UP_TO(&in, to, function - 1) : 0;
		     at < in.len && in.at[at].to == function; at++)
			row_add(table, graph, "caller", in.at[at].from, &in.at[at]);
		VEC_PUSH(&table->sections, { first, table_rows(table) });
		row_add(table, graph, "function", function, &graph->functions.at[function]);
		for (size_t at = function ? VEC_COUNT_UP_TO(out, from, function - 1) : 0;
		     at < out->len && out->at[at].from == function; at++)
			row_add(table, graph, "callee", out->at[at].to, &out->at[at]);
	}
	VEC_FREE(&in);
}

static struct err *print(const struct report_request *request)
{
	const struct profile *profile = request->profile;
	SCOPED(graph_deinit) struct graph graph = { request };
	SCOPED(table_deinit) struct table table = { 0 };
	struct query query = *request->query;
	query.breadth = query.metric == METRIC_CPU ? WEIGH_TIMES : WEIGH_METRIC;
	query_tree(profile, &query, &graph.tree);
	report_note_misses(request, graph.tree.len - 1);
	table.total = graph.tree.at[0].total.weight;
	table_add_column(&table, grouping_title(query_frame_grouping(&query)), CELL_TEXT, USE_KEY);
	table_add_column(&table, "Relation", CELL_TEXT, USE_KEY);
	metric_column_add(&table, profile, query.metric, ":Total", USE_WITH_SHARE);
	metric_column_add(&table, profile, query.metric, ":Self", USE_ALWAYS);
	for (size_t i = 0; i < graph.tree.events.len && !graph.has_other; i++) {
		uint32_t metric = graph.tree.events.at[i];
		graph.other = i;
		graph.has_other = metric != query.metric && metric_is_blocking(profile, metric);
		if (graph.has_other)
			metric_column_add(&table, profile, metric, ":Total", USE_ALWAYS);
	}
	function_columns_add(&table);
	graph_fill(&graph);
	rows_add(&table, &graph);
	return report_print(request, &table);
}

const struct report report_gprof_cc = { "gprof-cc",
					"each function's total time, with its callers and callees",
					print };
