// Sorts, limits and narrows any table.
#include <strings.h>

#include "host/base/nearest.h"
#include "host/profile/preorder.h"
#include "host/report/table.h"

static bool is_named(const struct table_column *column, const char *name, bool wholly)
{
	if (column->use == USE_NEVER)
		return false;
	if (!wholly)
		return strcasestr(column->title, name) != NULL;
	if ((column->heading && strcasecmp(column->heading, name) == 0) ||
	    (column->use == USE_WITH_SHARE && strcasecmp(name, "Share") == 0))
		return true;
	// VTune calls a list's own time "CPU Time:Self".
	size_t len = strlen(column->title);
	return strncasecmp(column->title, name, len) == 0 &&
	       (!name[len] || strcasecmp(name + len, ":Self") == 0);
}

// The column with that title, or else the first that has it within. SIZE_MAX if there is none.
static size_t column_find(const struct table *table, const char *name)
{
	for (int wholly = 1; wholly >= 0; wholly--)
		for (size_t column = 0; column < table->columns.len; column++)
			if (is_named(&table->columns.at[column], name, wholly))
				return column;
	return SIZE_MAX;
}

// The name of an event may itself have commas.
static struct err *names_read(struct table *table, const struct str_vec *lists,
			      struct str_vec *names)
{
	SCOPED(str_vec_deinit) struct str_vec titles = { 0 };
	for (size_t i = 0; lists && i < lists->len; i++)
		str_vec_split(names, lists->at[i],
			      column_find(table, lists->at[i]) == SIZE_MAX ? "," : "");
	for (size_t column = 0; column < table->columns.len; column++)
		if (table->columns.at[column].use != USE_NEVER)
			str_vec_add(&titles, table->columns.at[column].title);
	for (size_t i = 0; i < names->len; i++) {
		str_replace(&names->at[i], str_dup(names->at[i] + strspn(names->at[i], " ")));
		if (str_eq(names->at[i], "?"))
			table->lists_columns = true;
		else if (column_find(table, names->at[i]) == SIZE_MAX)
			return nearest_error("column", names->at[i], &titles);
	}
	return NULL;
}

struct sorting {
	const struct table *table;
	struct u64_vec columns;
	bool ascending;
};

// Numbers within text are in their order, and so are addresses, whose digits include letters.
static int text_compare(const char *a, const char *b)
{
	if (!str_starts(a, "0x") || !str_starts(b, "0x"))
		return strverscmp(a, b);
	int order = ORDER(strtoull(a, NULL, 16), strtoull(b, NULL, 16));
	return order ? order : strcmp(a, b);
}

static int cell_compare(enum column_type type, const struct table_cell *a,
			const struct table_cell *b)
{
	if (a->text && b->text)
		return text_compare(a->text, b->text);
	if (a->text || b->text)
		return a->text ? -1 : 1;
	return type >= CELL_REAL ? ORDER(a->real, b->real) : ORDER(a->count, b->count);
}

// Of rows, or of sections if there are any.
static int part_compare(const void *left, const void *right, void *context)
{
	const struct sorting *sorting = context;
	const struct table *table = sorting->table;
	size_t a = *(const uint32_t *)left;
	size_t b = *(const uint32_t *)right;
	a = table->sections.len ? table->sections.at[a].head : a;
	b = table->sections.len ? table->sections.at[b].head : b;
	for (size_t i = 0; i < sorting->columns.len; i++) {
		size_t column = sorting->columns.at[i];
		int order =
			cell_compare(table->columns.at[column].type, table_cell(table, a, column),
				     table_cell(table, b, column));
		if (order)
			return sorting->ascending ? order : -order;
	}
	return ORDER(a, b);
}

// Makes the table of just these rows, or sections.
static void parts_pick(struct table *table, const uint32_t *parts, size_t count)
{
	struct table old = *table;
	size_t width = old.columns.len;
	memset(&table->cells, 0, sizeof(table->cells));
	memset(&table->depths, 0, sizeof(table->depths));
	memset(&table->sections, 0, sizeof(table->sections));
	for (size_t i = 0; i < count; i++) {
		size_t first = parts[i];
		size_t end = first + 1;
		if (old.sections.len) {
			struct table_section section = old.sections.at[first];
			first = section.first;
			end = end < old.sections.len ? old.sections.at[end].first
						     : table_rows(&old);
			VEC_PUSH(&table->sections,
				 { table_rows(table), table_rows(table) + section.head - first });
		}
		for (size_t cell = first * width; cell < end * width; cell++)
			VEC_PUSH(&table->cells, old.cells.at[cell]);
		for (size_t row = first; old.depths.len && row < end; row++)
			VEC_PUSH(&table->depths, old.depths.at[row]);
	}
	free(old.cells.at);
	free(old.depths.at);
	free(old.sections.at);
}

static int descending(const void *a, const void *b)
{
	return ORDER(*(const uint64_t *)b, *(const uint64_t *)a);
}

// A parent is never cooler than its child, so the hottest rows of a tree form a tree again.
static void hottest_keep(struct table *table, size_t column, size_t limit)
{
	size_t rows = table_rows(table);
	SCOPED_FREE uint64_t *best = mem_zalloc(2 * limit, sizeof(*best));
	size_t len = 0;
	uint64_t bar = 0;
	for (size_t row = 0; row < rows; row++) {
		if (table_cell(table, row, column)->count > bar)
			best[len++] = table_cell(table, row, column)->count;
		if (len == 2 * limit || row + 1 == rows) {
			qsort(best, len, sizeof(*best), descending);
			len = limit;
			bar = best[limit - 1];
		}
	}
	size_t ties = 0;
	while (ties < limit && best[limit - 1 - ties] == bar)
		ties++;
	SCOPED_FREE uint32_t *kept = mem_zalloc(limit, sizeof(*kept));
	len = 0;
	for (uint32_t row = 0; row < rows; row++) {
		uint64_t heat = table_cell(table, row, column)->count;
		if (heat > bar || (heat == bar && ties && ties--))
			kept[len++] = row;
	}
	parts_pick(table, kept, len);
}

static void tree_sort(struct table *table, struct sorting *sorting)
{
	size_t rows = table_rows(table);
	SCOPED_FREE uint32_t *parents = mem_zalloc(rows, sizeof(*parents));
	SCOPED_FREE uint32_t *latest = mem_zalloc(rows, sizeof(*latest)); // by depth
	for (uint32_t row = 1; row < rows; row++) {
		parents[row] = latest[table->depths.at[row] - 1];
		latest[table->depths.at[row]] = row;
	}
	SCOPED_FREE uint32_t *order = preorder_make(parents, rows, part_compare, sorting);
	parts_pick(table, order, rows);
}

static void rows_arrange(struct table *table, struct sorting *sorting, size_t limit)
{
	bool is_tree = table->depths.len && !table->sections.len;
	bool sorts = sorting->columns.len > 0;
	for (size_t column = 0; column < table->columns.len; column++)
		if (table->columns.at[column].use == USE_WITH_SHARE && limit &&
		    limit < table_rows(table) && (is_tree || (!sorts && !table->sections.len)))
			hottest_keep(table, column, limit);
	size_t count = table->sections.len ? table->sections.len : table_rows(table);
	if (is_tree && sorts)
		tree_sort(table, sorting);
	if (is_tree || (!sorts && (!limit || limit >= count)))
		return;
	SCOPED_FREE uint32_t *order = mem_zalloc(count, sizeof(*order));
	for (uint32_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(*order), part_compare, sorting);
	parts_pick(table, order, limit ? MIN(limit, count) : count);
}

static void columns_keep(struct table *table, const struct str_vec *names)
{
	for (size_t i = 1; i < table->columns.len; i++) {
		struct table_column *column = &table->columns.at[i];
		bool named = false;
		for (size_t name = 0; name < names->len; name++)
			named |= is_named(column, names->at[name], false) ||
				 is_named(column, names->at[name], true);
		if (column->use != USE_KEY)
			column->use = !named			      ? USE_NEVER
				      : column->use == USE_WITH_SHARE ? USE_WITH_SHARE
								      : USE_ALWAYS;
	}
}

struct err *table_arrange(struct table *table, const struct arrangement *arrangement, size_t limit)
{
	SCOPED(str_vec_deinit) struct str_vec sort = { 0 };
	SCOPED(str_vec_deinit) struct str_vec shown = { 0 };
	TRY(names_read(table, arrangement->sort, &sort));
	TRY(names_read(table, arrangement->columns, &shown));
	if (table->lists_columns)
		return NULL;
	struct sorting sorting = { table, .ascending = arrangement->ascending };
	for (size_t i = 0; i < sort.len; i++) {
		size_t column = column_find(table, sort.at[i]);
		VEC_PUSH(&sorting.columns, column);
		if (table->columns.at[column].use == USE_DATA_ONLY)
			table->columns.at[column].use = USE_ALWAYS;
	}
	rows_arrange(table, &sorting, limit);
	VEC_FREE(&sorting.columns);
	if (shown.len)
		columns_keep(table, &shown);
	return NULL;
}
