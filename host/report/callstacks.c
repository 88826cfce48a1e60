// For each function, the stacks that lead to it.
#include "host/profile/row_index.h"
#include "host/report/list.h"

// As text, more than these few stacks would bury the answer.
#define TEXT_STACKS 50
// Stacks share no rows, so those of a long run would not fit in memory.
#define DATA_ROWS 3000000

struct ending {
	uint32_t node, row;
	uint64_t weight;
};

VEC_DECLARE(endings, struct ending);

static int heat_compare(const void *left, const void *right)
{
	const struct ending *a = left;
	const struct ending *b = right;
	return a->weight != b->weight ? ORDER(b->weight, a->weight) : ORDER(a->node, b->node);
}

static int row_compare(const void *left, const void *right)
{
	const struct ending *a = left;
	const struct ending *b = right;
	return a->row != b->row ? ORDER(a->row, b->row) : heat_compare(left, right);
}

// A row for each caller, innermost first. The first has the stack's weight.
static void stack_add(struct table *table, const struct report_request *request,
		      const struct query *query, const struct nodes *tree, uint32_t last)
{
	const struct profile *profile = request->profile;
	uint32_t first = tree->at[last].parent;
	for (uint32_t at = first; grouping_is_of_frame(tree->at[at].grouping);
	     at = tree->at[at].parent) {
		for (size_t i = 0; i < query->groups.len; i++)
			table_add_name(table, "");
		frame_cell_add(table, profile, &tree->at[at]);
		if (at == first)
			weight_cells_add(table, profile, tree, last);
		while (table->cells.len % table->columns.len <
		       table->columns.len - FUNCTION_COLUMNS)
			table_add_name(table, "");
		frame_details_add(table, profile, &tree->at[at]);
	}
}

// Threads and the like first, as in the tree, and then the one kind of frame that the tree has.
static struct query query_like_tree(const struct query *query)
{
	struct query view = query_regrouped(query, GROUPING_COUNT, GROUPING_COUNT);
	for (size_t i = 0; i < query->groups.len; i++)
		if (!grouping_is_of_frame(query->groups.at[i]))
			VEC_PUSH(&view.groups, query->groups.at[i]);
	VEC_PUSH(&view.groups, query_frame_grouping(query));
	view.breadth = WEIGH_TIMES;
	return view;
}

static void endings_gather(struct endings *endings, const struct report_request *request,
			   const struct query *query, const struct nodes *rows,
			   const struct nodes *tree)
{
	SCOPED(row_index_deinit) struct row_index index;
	row_index_init(&index, request->profile, query, rows, rows->len);
	for (uint32_t node = 1; node < tree->len; node++) {
		uint64_t weight = tree->at[node].self.weight;
		size_t row = weight ? row_index_find(&index, tree->at[node].subject) : SIZE_MAX;
		if (row != SIZE_MAX)
			VEC_PUSH(endings, { node, (uint32_t)row, weight });
	}
	VEC_SORT(endings, heat_compare);
	size_t kept = request->limit;
	size_t most = request->output.format == FORMAT_TEXT ? TEXT_STACKS : SIZE_MAX;
	for (size_t lines = 0;
	     !request->limit && kept < MIN(most, endings->len) && lines < DATA_ROWS;)
		lines += tree->at[endings->at[kept++].node].depth;
	if (!request->limit && kept < endings->len)
		console_note(request->console,
			     "these are the %zu hottest of %zu stacks; -limit shows more", kept,
			     endings->len);
	endings->len = MIN(endings->len, kept);
	VEC_SORT(endings, row_compare);
}

static void group_cell_add(struct table *table, const struct profile *profile,
			   enum grouping grouping, struct subject subject)
{
	if (grouping_is_of_stream(grouping))
		label_cell_add(table, profile, grouping, subject);
	else
		frame_cell_add(table, profile, &(struct node){ subject, grouping, .depth = 1 });
}

static struct err *print(const struct report_request *request)
{
	const struct profile *profile = request->profile;
	struct query query = query_like_tree(request->query);
	SCOPED(table_deinit) struct table table = { 0 };
	SCOPED_NODES struct nodes rows = { 0 };
	SCOPED_NODES struct nodes tree = { 0 };
	struct endings endings = { 0 };
	query_list(profile, &query, &rows);
	query_tree(profile, &query, &tree);
	report_note_misses(request, rows.len);
	endings_gather(&endings, request, &query, &rows, &tree);
	table.total = tree.at[0].total.weight;
	for (size_t i = 0; i < query.groups.len; i++)
		table_add_column(&table, grouping_title(query.groups.at[i]),
				 query.groups.at[i] == GROUP_RANK ? CELL_NUMERAL : CELL_TEXT,
				 USE_KEY);
	table_add_column(&table, "Function Stack", CELL_TEXT, USE_KEY);
	weight_columns_add(&table, profile, &query, &rows);
	function_columns_add(&table);
	for (size_t i = 0; i < endings.len; i++) {
		const struct node *last = &tree.at[endings.at[i].node];
		if (!i || endings.at[i].row != endings.at[i - 1].row) {
			VEC_PUSH(&table.sections, { table_rows(&table), table_rows(&table) });
			for (size_t group = 0; group + 1 < query.groups.len; group++)
				group_cell_add(&table, profile, query.groups.at[group],
					       last->subject);
			frame_cell_add(&table, profile, last);
			table_add_name(&table, "");
			weight_cells_add(&table, profile, &rows, endings.at[i].row);
			frame_details_add(&table, profile, last);
		}
		stack_add(&table, request, &query, &tree, endings.at[i].node);
	}
	VEC_FREE(&endings);
	VEC_FREE(&query.groups);
	return report_print(request, &table);
}

const struct report report_callstacks = { "callstacks",
					  "each function's time by the stack that led to it",
					  print };
