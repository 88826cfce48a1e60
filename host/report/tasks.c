#include "host/report/tasks.h"

#include <math.h>

#include "host/profile/task_totals.h"
#include "host/report/list.h"

static const struct table_column columns[] = {
	{ "Instance Count", CELL_COUNT, USE_ALWAYS, "Count" },
	{ "Average Time", CELL_SHORT_TIME, USE_ALWAYS, "Average" },
	{ "Min Time", CELL_SHORT_TIME, USE_DATA_ONLY },
	{ "Max Time", CELL_SHORT_TIME, USE_DATA_ONLY },
	{ "Average Queued Time", CELL_SHORT_TIME, USE_DATA_ONLY },
	{ "Failed Count", CELL_COUNT, USE_IF_FILLED, "Failed" },
	{ "Untimed Count", CELL_COUNT, USE_IF_FILLED, "Untimed" },
	{ "Kind", CELL_TEXT, USE_ALWAYS },
	{ "Bytes", CELL_COUNT, USE_IF_FILLED },
	{ "Bandwidth (GB/s)", CELL_REAL, USE_IF_FILLED, "GB/s" },
	{ "Work Size", CELL_TEXT, USE_IF_FILLED },
	{ "Device", CELL_TEXT, USE_DATA_ONLY },
};

// What no task has a time for has no value, and is not 0.
static void times_add(struct table *table, const struct task_total *total)
{
	uint64_t timed = total->count - total->untimed;
	uint64_t times[] = { timed ? (total->whole_ns + timed / 2) / timed : 0, total->shortest_ns,
			     total->longest_ns, timed ? total->queued_ns / timed : 0 };
	ARRAY_EACH(ns, times) {
		if (timed)
			table_add_time(table, *ns);
		else
			table_add_name(table, "");
	}
}

static const char *trait_text(const struct profile *profile, uint32_t trait)
{
	return trait == TASKS_DIFFER ? "various" : profile_text(profile, trait);
}

static void cells_add(struct table *table, const struct report_request *request,
		      const struct task_total *total)
{
	table_add_time(table, total->ns);
	table_add_count(table, total->count);
	times_add(table, total);
	table_add_count(table, total->failed);
	table_add_count(table, total->untimed);
	table_add_name(table,
		       total->kind == TASKS_DIFFER ? "various" : task_kind_name(total->kind));
	if (total->bytes || request->output.format != FORMAT_TEXT)
		table_add_count(table, total->bytes);
	else
		table_add_name(table, "");
	table_add_real(table, total->moving_ns
				      ? (double)total->moved_bytes / (double)total->moving_ns
				      : NAN);
	table_add_name(table, trait_text(request->profile, total->sizes));
	table_add_name(table, trait_text(request->profile, total->device));
}

void tasks_table(const struct report_request *request, struct table *table)
{
	const struct query *query = request->query;
	struct task_totals totals;
	task_totals_find(&totals, request->profile, query);
	if (request->profile->table->n_task_name)
		report_note_misses(request, totals.len);
	list_columns_add(table, query);
	table_add_column(table, "Total Time",
			 request->output.format == FORMAT_TEXT ? CELL_SHORT_TIME : CELL_TIME,
			 USE_WITH_SHARE);
	ARRAY_EACH(column, columns)
		VEC_PUSH(&table->columns, *column);
	VEC_LAST(&table->columns).use = query_groups_by(query, GROUP_DEVICE)  ? USE_NEVER
					: query_groups_by(query, GROUP_QUEUE) ? USE_ALWAYS
									      : USE_DATA_ONLY;
	detail_columns_add(table, request->profile, query);
	for (size_t i = 0; i < totals.len; i++) {
		table->total += totals.at[i].ns;
		list_cells_add(table, request->profile, query, totals.at[i].subject);
		cells_add(table, request, &totals.at[i]);
		detail_cells_add(table, request->profile, query, totals.at[i].subject);
	}
	VEC_FREE(&totals);
}
