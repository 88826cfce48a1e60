// Combines the streams' tables. Rows of threads, processes or locks are those of one stream, so the
// greatest of all are listed with whose they are.
#include <ctype.h>

#include "host/whole/whole.h"

#define ROWS_SHOWN 10
#define HISTOGRAM "Concurrency"

// A stream may have further columns at the end, which the merged table then gets.
static bool columns_join(const json_t *own, json_t *merged, size_t added)
{
	size_t i;
	json_t *column;
	json_array_foreach(own, i, column) {
		if (i + added == json_array_size(merged))
			json_array_append(merged, column);
		if (!json_equal(column, json_array_get(merged, i + added)))
			return false;
	}
	return true;
}

// `owner` is the title of a first column to add, or NULL.
static json_t *table_find(json_t *summary, const char *title, const json_t *part, const char *owner)
{
	json_t *columns = json_object_get(part, "columns");
	size_t i;
	json_t *table;
	json_array_foreach(json_object_get(summary, "tables"), i, table)
		if (str_eq(json_get_text(table, "title"), title) &&
		    columns_join(columns, json_object_get(table, "columns"), owner != NULL))
			return table;
	table = sheet_table(summary, title);
	if (owner)
		sheet_column(table, owner, "");
	json_array_extend(json_object_get(table, "columns"), columns);
	return table;
}

static double row_size(const json_t *row)
{
	size_t i;
	json_t *cell;
	json_array_foreach(row, i, cell)
		if (json_is_number(cell))
			return json_number_value(cell);
	return 0;
}

static void list_add(json_t *summary, const struct roster *roster, uint32_t place,
		     const json_t *part)
{
	SCOPED_FREE char *owner = str_dup(roster_noun(roster));
	SCOPED_FREE char *label = member_label(roster, &roster->at[place]);
	bool repeats_noun = str_starts(label, owner) && label[strlen(owner)] == ' ';
	const char *cell = label + (repeats_noun ? strlen(owner) + 1 : 0);
	*owner = (char)toupper(*owner);
	json_t *rows = json_object_get(
		table_find(summary, json_get_text(part, "title"), part, owner), "rows");
	size_t i;
	json_t *row;
	json_array_foreach(json_object_get(part, "rows"), i, row) {
		size_t at = json_array_size(rows);
		while (at && row_size(json_array_get(rows, at - 1)) < row_size(row))
			at--;
		if (at >= ROWS_SHOWN)
			continue;
		json_array_insert_new(rows, at, json_pack("[o]", json_text(cell)));
		json_array_extend(json_array_get(rows, at), row);
		json_array_remove(rows, ROWS_SHOWN);
	}
}

static const char *bin_of(const json_t *row)
{
	const char *bin = json_string_value(json_array_get(row, 0));
	return bin ? bin : "";
}

// Its rows are a number of threads, a time and a share.
static void histogram_add(json_t *summary, const struct roster *roster, const json_t *part)
{
	SCOPED_FREE char *title =
		str_format(HISTOGRAM " within each %s, summed", roster_noun(roster));
	json_t *rows = json_object_get(table_find(summary, title, part, NULL), "rows");
	size_t i;
	json_t *row;
	json_array_foreach(json_object_get(part, "rows"), i, row) {
		size_t at = 0;
		while (at < json_array_size(rows) &&
		       strverscmp(bin_of(json_array_get(rows, at)), bin_of(row)) < 0)
			at++;
		json_t *sum = json_array_get(rows, at);
		if (sum && str_eq(bin_of(sum), bin_of(row)))
			json_array_set_new(sum, 1, sheet_real(row_size(sum) + row_size(row)));
		else
			json_array_insert_new(rows, at, json_deep_copy(row));
	}
	double total = 0;
	json_array_foreach(rows, i, row)
		total += row_size(row);
	json_array_foreach(rows, i, row)
		json_array_set_new(row, 2, sheet_real(100 * row_size(row) / total));
}

void whole_tables_add(json_t *summary, const struct roster *roster, uint32_t place,
		      const json_t *part)
{
	size_t i;
	json_t *table;
	json_array_foreach(json_object_get(part, "tables"), i, table) {
		if (str_eq(json_get_text(table, "title"), HISTOGRAM))
			histogram_add(summary, roster, table);
		else
			list_add(summary, roster, place, table);
	}
}

void whole_tables_finish(json_t *summary, const json_t *exact)
{
	json_t *tables = json_object_get(summary, "tables");
	size_t i;
	json_t *table;
	json_array_foreach(json_object_get(exact, "tables"), i, table) {
		size_t place = json_array_size(tables);
		for (size_t j = place; j--;) {
			if (!str_eq(json_get_text(json_array_get(tables, j), "title"),
				    json_get_text(table, "title")))
				continue;
			json_array_remove(tables, j);
			place = j;
		}
		json_array_insert(tables, place, table);
	}
}
