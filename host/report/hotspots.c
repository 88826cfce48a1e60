// Where the time is spent, hottest first.
#include "host/report/annotate.h"
#include "host/report/list.h"

size_t hotspots_table(const struct profile *profile, const struct query *query, size_t limit,
		      struct table *table)
{
	SCOPED_NODES struct nodes rows = { 0 };
	struct query wider = *query;
	wider.breadth = WEIGH_TIMES;
	query_list(profile, &wider, &rows);
	list_columns_add(table, query);
	weight_columns_add(table, profile, query, &rows);
	detail_columns_add(table, query);
	for (size_t row = 0; row < rows.len; row++) {
		table->total += rows.at[row].self.weight;
		if (limit && row >= limit)
			continue;
		list_cells_add(table, profile, query, rows.at[row].subject);
		weight_cells_add(table, profile, &rows, row);
		detail_cells_add(table, profile, query, rows.at[row].subject);
	}
	return rows.len;
}

// Samples of a CPU belong to no computing task, so this list has columns and no rows.
static void tasks_table(const struct query *query, struct table *table)
{
	list_columns_add(table, query);
	table_add_column(table, "Total Time", CELL_TIME, USE_ALWAYS);
	table_add_column(table, "Instance Count", CELL_COUNT, USE_ALWAYS);
}

static struct err *print(const struct report_request *request)
{
	const struct query *query = request->query;
	SCOPED(table_deinit) struct table table = { 0 };
	if (query_groups_by(query, GROUP_TASK))
		tasks_table(query, &table);
	else if (request->function && query_groups_by(query, GROUP_ADDRESS))
		TRY(annotate_assembly(request, &table));
	else if (request->function &&
		 (!query->groups.len || query_groups_by(query, GROUP_SOURCE_LINE)))
		TRY(annotate_source(request, &table));
	else
		report_note_empty(request, hotspots_table(request->profile, query, 0, &table));
	return report_print(request, &table);
}

const struct report report_hotspots = { "hotspots", "time by function, or by what -group-by names",
					print };
