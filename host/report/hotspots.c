// Where the time is spent, hottest first.
#include "host/report/annotate.h"

// Which columns follow the times, so that rows of equal names can be told apart.
struct details {
	bool function, module, file, module_path, pid, tid;
};

static struct details details_of(const struct query *query)
{
	bool by_line = query_groups_by(query, GROUP_SOURCE_LINE);
	bool function = !query->groups.len || query_groups_by(query, GROUP_FUNCTION);
	bool thread = query_groups_by(query, GROUP_THREAD);
	return (struct details){
		.function = function,
		.file = by_line && !query_groups_by(query, GROUP_SOURCE_FILE),
		.module = !function && query_groups_by(query, GROUP_ADDRESS) &&
			  !query_groups_by(query, GROUP_MODULE),
		.module_path = !function && query_groups_by(query, GROUP_MODULE),
		.pid = thread || query_groups_by(query, GROUP_PROCESS),
		.tid = thread,
	};
}

static void columns_add(struct table *table, const struct query *query, struct details details)
{
	if (!query->groups.len)
		table_add_column(table, grouping_title(GROUP_FUNCTION), CELL_TEXT, USE_ALWAYS);
	VEC_EACH(group, &query->groups)
		table_add_column(table, grouping_title(*group),
				 *group == GROUP_SOURCE_LINE ? CELL_NUMERAL : CELL_TEXT,
				 USE_ALWAYS);
	time_columns_add(table);
	if (details.file)
		table_add_column(table, "Source File", CELL_TEXT, USE_ALWAYS);
	if (details.module)
		table_add_column(table, "Module", CELL_TEXT, USE_ALWAYS);
	if (details.function)
		function_columns_add(table);
	if (details.module_path)
		table_add_column(table, "Module Path", CELL_TEXT, USE_DATA_ONLY);
	if (details.pid)
		table_add_column(table, "PID", CELL_NUMERAL, USE_ALWAYS);
	if (details.tid)
		table_add_column(table, "TID", CELL_NUMERAL, USE_DATA_ONLY);
}

static void label_add(struct table *table, const struct profile *profile, enum grouping grouping,
		      struct subject subject)
{
	SCOPED_BUF struct buf label = { 0 };
	grouping_label(profile, grouping, subject, &label);
	table_add_text(table, "%s", buf_text(&label));
}

static void id_add(struct table *table, uint32_t id)
{
	table_add_text(table, "%.0u", id); // 0 stands for several, and prints as nothing
}

static void row_add(struct table *table, const struct profile *profile, const struct query *query,
		    struct details details, const struct node *row)
{
	const Pb__Profile *in = profile->table;
	uint32_t function = in->location_function[row->subject.location];
	if (!query->groups.len)
		label_add(table, profile, GROUP_FUNCTION, row->subject);
	VEC_EACH(group, &query->groups)
		label_add(table, profile, *group, row->subject);
	time_cells_add(table, &row->self);
	if (details.file)
		label_add(table, profile, GROUP_SOURCE_FILE, row->subject);
	if (details.module)
		label_add(table, profile, GROUP_MODULE, row->subject);
	if (details.function)
		function_cells_add(table, profile, function);
	if (details.module_path)
		table_add_text(
			table, "%s",
			profile_text(profile, in->module_path[in->function_module[function]]));
	if (details.pid)
		id_add(table, in->thread_pid[row->subject.thread]);
	if (details.tid)
		id_add(table, in->thread_tid[row->subject.thread]);
}

size_t hotspots_table(const struct profile *profile, const struct query *query, size_t limit,
		      struct table *table)
{
	SCOPED_NODES struct nodes rows = { 0 };
	struct details details = details_of(query);
	query_list(profile, query, &rows);
	columns_add(table, query, details);
	VEC_EACH(row, &rows) {
		table->total_ns += row->self.ns;
		if (!limit || table_rows(table) < limit)
			row_add(table, profile, query, details, row);
	}
	return rows.len;
}

static struct err *print(const struct report_request *request)
{
	const struct query *query = request->query;
	SCOPED(table_deinit) struct table table = { 0 };
	if (request->function && query_groups_by(query, GROUP_ADDRESS))
		TRY(annotate_assembly(request, &table));
	else if (request->function &&
		 (!query->groups.len || query_groups_by(query, GROUP_SOURCE_LINE)))
		TRY(annotate_source(request, &table));
	else if (!hotspots_table(request->profile, query, request->limit, &table) &&
		 query->filters.len)
		console_note(
			request->console,
			"no sample passes the filter; -group-by with its column lists the values");
	table_print(&table, &request->output);
	return NULL;
}

const struct report report_hotspots = { "hotspots", "time by function, or by what -group-by names",
					print };
