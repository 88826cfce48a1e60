#include "host/report/table.h"

#include "host/base/json.h"
#include "host/base/text.h"
#include "sonde/clock.h"

void table_add_column(struct table *table, const char *title, enum column_type type,
		      enum column_use use)
{
	VEC_PUSH(&table->columns, { title, type, use });
}

void table_add_text(struct table *table, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	VEC_PUSH(&table->cells, { .text = str_vformat(format, args) });
	va_end(args);
}

void table_add_time(struct table *table, uint64_t ns)
{
	VEC_PUSH(&table->cells, { .ns = ns });
}

void table_deinit(struct table *table)
{
	VEC_EACH(cell, &table->cells)
		free(cell->text);
	VEC_FREE(&table->cells);
	VEC_FREE(&table->columns);
	VEC_FREE(&table->depths);
}

const char *output_style(const struct output *output, enum style style)
{
	static const char *const codes[] = { "\033[0m", "\033[1m", "\033[2m", "\033[36m",
					     "\033[33m" };
	return output->colour ? codes[style] : "";
}

// A spreadsheet takes a cell that begins with one of "=+-@" for a formula, unless ' comes first.
static void csv_text(FILE *file, char delimiter, size_t indent, const char *text)
{
	SCOPED_FREE char *safe = text_safe(text);
	char first = safe[strspn(safe, " ")];
	bool quoted = strchr(safe, delimiter) || strchr(safe, '"');
	fprintf(file, "%s%*s%s", quoted ? "\"" : "", (int)indent, "",
		first && strchr("=+-@", first) ? "'" : "");
	for (const char *at = safe; *at; at++) {
		if (*at == '"')
			fputc('"', file);
		fputc(*at, file);
	}
	fputs(quoted ? "\"" : "", file);
}

static void print_csv(const struct table *table, const struct output *output)
{
	size_t columns = table->columns.len;
	for (size_t column = 0; column < columns; column++) {
		csv_text(output->file, output->delimiter, 0, table->columns.at[column].title);
		fputc(column + 1 < columns ? output->delimiter : '\n', output->file);
	}
	for (size_t row = 0; row < table_rows(table); row++) {
		for (size_t column = 0; column < columns; column++) {
			const struct table_cell *cell = table_cell(table, row, column);
			if (cell->text)
				csv_text(output->file, output->delimiter,
					 !column && table->depths.len ? table->depths.at[row] : 0,
					 cell->text);
			else
				fprintf(output->file, "%.6f", ns_to_s(cell->ns));
			fputc(column + 1 < columns ? output->delimiter : '\n', output->file);
		}
	}
}

static json_t *cell_json(const struct table_column *column, const struct table_cell *cell)
{
	if (!cell->text)
		return json_real(ns_to_s(cell->ns));
	if (column->type == CELL_NUMERAL && *cell->text &&
	    !cell->text[strspn(cell->text, "0123456789")])
		return json_integer(strtoll(cell->text, NULL, 10));
	return json_text(cell->text);
}

// One row at a time, and flat: a call tree can be deeper than any JSON reader will go.
static void print_json(const struct table *table, const struct output *output)
{
	fputc('[', output->file);
	for (size_t row = 0; row < table_rows(table); row++) {
		SCOPED_JSON json_t *object = json_object();
		for (size_t column = 0; column < table->columns.len; column++)
			json_object_set_new(object, table->columns.at[column].title,
					    cell_json(&table->columns.at[column],
						      table_cell(table, row, column)));
		if (table->depths.len)
			json_object_set_new(object, "Depth", json_integer(table->depths.at[row]));
		fputs(row ? ",\n  " : "\n  ", output->file);
		json_dumpf(object, output->file, JSON_REAL_PRECISION(12) | JSON_ENSURE_ASCII);
	}
	fputs("\n]\n", output->file);
}

void table_print(const struct table *table, const struct output *output)
{
	if (output->format == FORMAT_CSV)
		print_csv(table, output);
	else if (output->format == FORMAT_JSON)
		print_json(table, output);
	else
		table_print_text(table, output);
}
