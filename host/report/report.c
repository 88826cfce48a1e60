#include "host/report/report.h"

#include <inttypes.h>

#include "host/base/nearest.h"

const struct report *const reports[] = { &report_summary, &report_hotspots, &report_top_down,
					 NULL };

struct err *report_find(const struct report *const *list, const char *what, const char *name,
			const struct report **report)
{
	SCOPED(str_vec_deinit) struct str_vec names = { 0 };
	for (; *list; list++) {
		*report = *list;
		if (str_eq((*list)->name, name))
			return NULL;
		str_vec_add(&names, (*list)->name);
	}
	return nearest_error(what, name, &names);
}

void time_columns_add(struct table *table)
{
	table_add_column(table, "CPU Time", CELL_TIME, USE_WITH_SHARE);
	table_add_column(table, "CPU Time:Effective Time", CELL_TIME, USE_DATA_ONLY);
	table_add_column(table, "CPU Time:Spin Time", CELL_TIME, USE_DATA_ONLY);
	table_add_column(table, "CPU Time:Overhead Time", CELL_TIME, USE_DATA_ONLY);
}

void time_cells_add(struct table *table, const struct cost *cost)
{
	table_add_time(table, cost->ns);
	table_add_time(table, cost->ns - cost->spin_ns - cost->overhead_ns);
	table_add_time(table, cost->spin_ns);
	table_add_time(table, cost->overhead_ns);
}

static bool has_column(const struct table *table, const char *title, size_t among)
{
	for (size_t i = 0; i < among; i++)
		if (str_eq(table->columns.at[i].title, title))
			return true;
	return false;
}

// A column that the rows are grouped by is there already.
void function_columns_add(struct table *table)
{
	static const struct table_column columns[] = {
		{ "Module", CELL_TEXT, USE_IF_FILLED },
		{ "Function (Full)", CELL_TEXT, USE_DATA_ONLY },
		{ "Source File", CELL_TEXT, USE_DATA_ONLY },
		{ "Start Address", CELL_TEXT, USE_DATA_ONLY },
	};
	ARRAY_EACH(column, columns)
		if (!has_column(table, column->title, table->columns.len))
			VEC_PUSH(&table->columns, *column);
}

void function_cells_add(struct table *table, const struct profile *profile, uint32_t function)
{
	const Pb__Profile *in = profile->table;
	size_t earlier = table->cells.len % table->columns.len;
	const char *file = path_base(profile_text(profile, in->function_file[function]));
	if (!has_column(table, "Module", earlier))
		table_add_text(
			table, "%s",
			profile_text(profile, in->module_name[in->function_module[function]]));
	table_add_text(table, "%s", profile_text(profile, in->function_full[function]));
	if (!has_column(table, "Source File", earlier))
		table_add_text(table, "%s", file);
	table_add_text(table, "%#" PRIx64, in->function_start[function]);
}
