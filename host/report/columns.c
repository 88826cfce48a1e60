#include "host/report/columns.h"

void metric_column_add(struct table *table, const struct profile *profile, uint32_t metric,
		       const char *suffix, enum column_use use)
{
	VEC_PUSH(&table->owned, str_format("%s%s", metric_title(profile, metric), suffix));
	table_add_column(table, VEC_LAST(&table->owned),
			 metric_is_time(profile, metric) ? CELL_TIME : CELL_COUNT, use);
}

void estimated_column_add(struct table *table, const struct profile *profile,
			  const struct query *query, uint32_t metric, const char *suffix)
{
	bool is_shown = metric == query->metric || metric_is_blocking(profile, metric);
	metric_column_add(table, profile, metric, suffix, is_shown ? USE_IF_FILLED : USE_DATA_ONLY);
	VEC_LAST(&table->columns).heading = "Estimated";
}

// Preemption happens where a thread runs, so as text it is shown beside CPU time only.
static enum column_use event_use(const struct profile *profile, const struct query *query,
				 uint32_t metric)
{
	if (metric == query->metric)
		return USE_WITH_SHARE;
	if (!metric_is_wait(profile, metric) || metric_is_blocking(profile, metric))
		return USE_ALWAYS;
	return query->metric == METRIC_CPU ? USE_IF_FILLED : USE_DATA_ONLY;
}

void weight_columns_add(struct table *table, const struct profile *profile,
			const struct query *query, const struct nodes *rows)
{
	if (profile_has_cpu_time(profile)) {
		metric_column_add(table, profile, METRIC_CPU, "",
				  query->metric == METRIC_CPU ? USE_WITH_SHARE : USE_IF_FILLED);
		metric_column_add(table, profile, METRIC_CPU, ":Effective Time", USE_DATA_ONLY);
		metric_column_add(table, profile, METRIC_CPU, ":Spin Time", USE_DATA_ONLY);
		metric_column_add(table, profile, METRIC_CPU, ":Overhead Time", USE_DATA_ONLY);
	}
	for (size_t i = 0; i < rows->events.len; i++) {
		uint32_t metric = rows->events.at[i];
		metric_column_add(table, profile, metric, "", event_use(profile, query, metric));
		if (metric_is_wait(profile, metric))
			estimated_column_add(table, profile, query, metric, ":Estimated");
		if (!metric_is_blocking(profile, metric))
			continue;
		table_add_column(table, "Wait Count", CELL_COUNT,
				 metric == query->metric ? USE_ALWAYS : USE_DATA_ONLY);
		table_add_column(table, "Wait Count:Estimated", CELL_COUNT,
				 metric == query->metric ? USE_IF_FILLED : USE_DATA_ONLY);
		VEC_LAST(&table->columns).heading = "Estimated";
	}
}

void weight_cells_add(struct table *table, const struct profile *profile, const struct nodes *rows,
		      size_t row)
{
	struct cost cost = row == ROW_NONE ? (struct cost){ 0 } : rows->at[row].self;
	if (profile_has_cpu_time(profile)) {
		table_add_time(table, cost.ns);
		table_add_time(table, cost.ns - cost.spin_ns - cost.overhead_ns);
		table_add_time(table, cost.spin_ns);
		table_add_time(table, cost.overhead_ns);
	}
	for (size_t i = 0; i < rows->events.len; i++) {
		struct event_weight event =
			row == ROW_NONE ? (struct event_weight){ 0 } : *nodes_weight(rows, row, i);
		table_add_count(table, event.self);
		if (metric_is_wait(profile, rows->events.at[i]))
			table_add_count(table, event.estimated_self);
		if (!metric_is_blocking(profile, rows->events.at[i]))
			continue;
		table_add_count(table, event.self_hits);
		table_add_count(table, event.estimated_hits);
	}
}

// A column that the rows are grouped by is there already, and is not shown again.
void function_columns_add(struct table *table)
{
	static const struct table_column columns[] = {
		{ "Module", CELL_TEXT, USE_IF_FILLED },
		{ "Function (Full)", CELL_TEXT, USE_DATA_ONLY },
		{ "Source File", CELL_TEXT, USE_DATA_ONLY },
		{ "Start Address", CELL_ADDRESS, USE_DATA_ONLY },
	};
	ARRAY_EACH(column, columns) {
		size_t added = VEC_PUSH(&table->columns, *column);
		for (size_t i = 0; i < added; i++)
			if (str_eq(table->columns.at[i].title, column->title))
				table->columns.at[added].use = USE_NEVER;
	}
}

void function_cells_add(struct table *table, const struct profile *profile, uint32_t function)
{
	const Pb__Profile *in = profile->table;
	table_add_name(table,
		       profile_text(profile, in->module_name[in->function_module[function]]));
	table_add_name(table, profile_text(profile, in->function_full[function]));
	table_add_name(table, path_base(profile_text(profile, in->function_file[function])));
	table_add_count(table, in->function_start[function]);
}

void buf_cell_add(struct table *table, struct buf *text)
{
	VEC_PUSH(&table->owned, buf_take_text(text));
	table_add_name(table, VEC_LAST(&table->owned));
}

void label_cell_add(struct table *table, const struct profile *profile, enum grouping grouping,
		    struct subject subject)
{
	const Pb__Profile *in = profile->table;
	uint32_t name = in->function_name[in->location_function[subject.location]];
	struct buf label = { 0 };
	if (grouping == GROUP_FUNCTION && name) {
		table_add_name(table, profile_text(profile, name));
		return;
	}
	grouping_label(profile, grouping, subject, &label);
	buf_cell_add(table, &label);
}

void frame_label(const struct profile *profile, const struct node *node, struct buf *out)
{
	if (node->grouping == GROUP_SOURCE_LINE || node->grouping == GROUP_ADDRESS) {
		grouping_label(profile,
			       node->grouping == GROUP_ADDRESS ? GROUP_FUNCTION : GROUP_SOURCE_FILE,
			       node->subject, out);
		if (!grouping_names(profile, node->grouping, node->subject).number)
			return;
		buf_put_text(out, ":");
	}
	if (node->depth)
		grouping_label_alone(profile, node->grouping, node->subject, out);
	else
		buf_put_text(out, "Total");
}

void frame_cell_add(struct table *table, const struct profile *profile, const struct node *node)
{
	struct buf label = { 0 };
	if (node->grouping == GROUP_FUNCTION) {
		label_cell_add(table, profile, GROUP_FUNCTION, node->subject);
		return;
	}
	frame_label(profile, node, &label);
	buf_cell_add(table, &label);
}

void frame_details_add(struct table *table, const struct profile *profile, const struct node *node)
{
	bool is_function = node->grouping == GROUP_FUNCTION || node->grouping == GROUP_ADDRESS;
	function_cells_add(table, profile,
			   is_function ? profile->table->location_function[node->subject.location]
				       : 0);
}
