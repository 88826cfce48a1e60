#include "host/report/list.h"

#include "host/profile/members.h"

// Which columns follow the times, so that rows of equal names can be told apart.
struct details {
	bool function, module, file, module_path, pid, tid, rank, host, is_on_one_host;
};

static struct details details_of(const struct profile *profile, const struct query *query)
{
	bool by_line = query_groups_by(query, GROUP_SOURCE_LINE);
	bool function = !query->groups.len || query_groups_by(query, GROUP_FUNCTION);
	bool thread = query_groups_by(query, GROUP_THREAD);
	bool is_merged = profile->table->n_stream_host > 1;
	bool in_stream = false;
	for (size_t i = 0; i < query->groups.len; i++)
		in_stream |= is_merged && grouping_is_within_stream(query->groups.at[i]);
	bool on_host = in_stream || query_groups_by(query, GROUP_CPU);
	return (struct details){
		.function = function,
		.file = by_line && !query_groups_by(query, GROUP_SOURCE_FILE),
		.module = !function && query_groups_by(query, GROUP_ADDRESS) &&
			  !query_groups_by(query, GROUP_MODULE),
		.module_path = !function && query_groups_by(query, GROUP_MODULE),
		.pid = thread || query_groups_by(query, GROUP_PROCESS),
		.tid = thread,
		.rank = in_stream && !query_groups_by(query, GROUP_RANK),
		.host = is_merged && (on_host || query_groups_by(query, GROUP_RANK)) &&
			!query_groups_by(query, GROUP_HOST),
		.is_on_one_host = on_host,
	};
}

void list_columns_add(struct table *table, const struct query *query)
{
	if (!query->groups.len)
		table_add_column(table, grouping_title(GROUP_FUNCTION), CELL_TEXT, USE_KEY);
	VEC_EACH(group, &query->groups)
		table_add_column(table, grouping_title(*group),
				 *group == GROUP_SOURCE_LINE || *group == GROUP_RANK ? CELL_NUMERAL
										     : CELL_TEXT,
				 USE_KEY);
}

void list_cells_add(struct table *table, const struct profile *profile, const struct query *query,
		    struct subject subject)
{
	if (!query->groups.len)
		label_cell_add(table, profile, GROUP_FUNCTION, subject);
	VEC_EACH(group, &query->groups)
		label_cell_add(table, profile, *group, subject);
}

void detail_columns_add(struct table *table, const struct profile *profile,
			const struct query *query)
{
	struct details details = details_of(profile, query);
	if (details.rank)
		table_add_column(table, grouping_title(GROUP_RANK), CELL_NUMERAL,
				 profile_has_ranks(profile) ? USE_ALWAYS : USE_NEVER);
	if (details.host)
		table_add_column(table, grouping_title(GROUP_HOST), CELL_TEXT, USE_ALWAYS);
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

static void id_add(struct table *table, uint32_t id)
{
	table_add_text(table, "%.0u", id); // 0 stands for several, and prints as nothing
}

void detail_cells_add(struct table *table, const struct profile *profile, const struct query *query,
		      struct subject subject)
{
	const Pb__Profile *in = profile->table;
	uint32_t function = in->location_function[subject.location];
	struct details details = details_of(profile, query);
	bool has_rank = in->stream_rank[subject_stream(profile, subject)] != RANK_NONE;
	if (details.rank)
		label_cell_add(table, profile, GROUP_RANK, subject);
	// The row of what has no rank may be of several hosts.
	if (details.host && (has_rank || details.is_on_one_host))
		label_cell_add(table, profile, GROUP_HOST, subject);
	else if (details.host)
		table_add_name(table, "");
	if (details.file)
		label_cell_add(table, profile, GROUP_SOURCE_FILE, subject);
	if (details.module)
		label_cell_add(table, profile, GROUP_MODULE, subject);
	if (details.function)
		function_cells_add(table, profile, function);
	if (details.module_path)
		table_add_text(
			table, "%s",
			profile_text(profile, in->module_path[in->function_module[function]]));
	if (details.pid)
		id_add(table, in->thread_pid[subject.thread]);
	if (details.tid)
		id_add(table, in->thread_tid[subject.thread]);
}
