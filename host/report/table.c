#include "host/report/table.h"

#include <math.h>

#include "host/base/text.h"
#include "host/report/put.h"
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
	VEC_PUSH(&table->owned, str_vformat(format, args));
	va_end(args);
	table_add_name(table, VEC_LAST(&table->owned));
}

void table_add_real(struct table *table, double real)
{
	VEC_PUSH(&table->cells, { .text = isfinite(real) ? NULL : "", .real = real });
}

void table_end_row(struct table *table)
{
	while (table->cells.len % table->columns.len)
		table_add_name(table, "");
}

void table_deinit(struct table *table)
{
	str_vec_deinit(&table->owned);
	VEC_FREE(&table->cells);
	VEC_FREE(&table->columns);
	VEC_FREE(&table->depths);
	VEC_FREE(&table->sections);
}

const char *output_style(const struct output *output, enum style style)
{
	static const char *const codes[] = { "\033[0m", "\033[1m", "\033[2m", "\033[36m",
					     "\033[33m" };
	return output->colour ? codes[style] : "";
}

static void number_put(struct buf *out, enum column_type type, const struct table_cell *cell)
{
	if (type == CELL_TIME)
		put_decimal(out, (cell->ns + NS_PER_US / 2) / NS_PER_US, 6);
	else if (type == CELL_SHORT_TIME)
		put_decimal(out, cell->ns, 9);
	else if (type == CELL_ADDRESS)
		put_address(out, cell->count);
	else if (type >= CELL_REAL)
		buf_format(out, "%.6f", cell->real);
	else
		put_count(out, cell->count);
}

static bool is_formula(const char *text)
{
	while (*text == ' ')
		text++;
	return *text == '=' || *text == '+' || *text == '-' || *text == '@';
}

// A spreadsheet takes a cell that begins with one of "=+-@" for a formula, unless ' comes first.
// It may also split at a delimiter that is not ours, so what would then be a formula is quoted.
static void csv_text(struct buf *out, char delimiter, size_t indent, const char *text)
{
	bool quoted = strchr(text, delimiter) || strchr(text, '"');
	for (const char *splitter = ",;"; *splitter; splitter++)
		for (const char *at = text; !quoted && (at = strchr(at, *splitter)); at++)
			quoted = is_formula(at + 1);
	buf_put(out, "\"", quoted);
	text_put_spaces(out, indent);
	buf_put(out, "'", is_formula(text));
	if (!quoted) {
		put_safe(out, text);
		return;
	}
	SCOPED_FREE char *safe = text_safe(text);
	for (const char *at = safe; *at; at++)
		buf_put(out, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
	put_char(out, '"');
}

static void print_csv(const struct table *table, const struct output *output, struct buf *out)
{
	for (size_t line = 0; line <= table_rows(table); line++) {
		for (size_t column = 0; column < table->columns.len; column++) {
			const struct table_column *info = &table->columns.at[column];
			const struct table_cell *cell =
				line ? table_cell(table, line - 1, column)
				     : &(struct table_cell){ .text = info->title };
			bool indented = line && !column && table->depths.len;
			if (info->use == USE_NEVER)
				continue;
			buf_put(out, &output->delimiter, column > 0);
			if (cell->text)
				csv_text(out, output->delimiter,
					 indented ? table->depths.at[line - 1] : 0, cell->text);
			else
				number_put(out, info->type, cell);
		}
		put_char(out, '\n');
		put_spill(out, output->file);
	}
}

static void json_cell(struct buf *out, enum column_type type, const struct table_cell *cell)
{
	if (!cell->text) {
		buf_put(out, "\"", type == CELL_ADDRESS);
		number_put(out, type, cell);
		buf_put(out, "\"", type == CELL_ADDRESS);
	} else if (type != CELL_TEXT && !*cell->text) {
		buf_put_text(out, "null");
	} else if (type == CELL_NUMERAL && !cell->text[strspn(cell->text, "0123456789")]) {
		put_count(out, strtoull(cell->text, NULL, 10));
	} else {
		put_json_text(out, cell->text);
	}
}

// Flat: a call tree can be deeper than any JSON reader will go.
static void print_json(const struct table *table, const struct output *output, struct buf *out)
{
	put_char(out, '[');
	for (size_t row = 0; row < table_rows(table); row++) {
		buf_put_text(out, row ? ",\n  {" : "\n  {");
		for (size_t column = 0; column < table->columns.len; column++) {
			const struct table_column *info = &table->columns.at[column];
			if (info->use == USE_NEVER)
				continue;
			buf_put_text(out, column ? ", " : "");
			put_json_text(out, info->title);
			buf_put_text(out, ": ");
			json_cell(out, info->type, table_cell(table, row, column));
		}
		if (table->depths.len) {
			buf_put_text(out, ", \"Depth\": ");
			put_count(out, table->depths.at[row]);
		}
		put_char(out, '}');
		put_spill(out, output->file);
	}
	buf_put_text(out, "\n]\n");
}

void table_print(const struct table *table, const struct output *output)
{
	SCOPED_BUF struct buf out = { 0 };
	if (table->lists_columns) {
		for (size_t column = 0; column < table->columns.len; column++) {
			if (table->columns.at[column].use == USE_NEVER)
				continue;
			buf_put_text(&out, "  ");
			put_safe(&out, table->columns.at[column].title);
			put_char(&out, '\n');
		}
	} else if (output->format == FORMAT_CSV) {
		print_csv(table, output, &out);
	} else if (output->format == FORMAT_JSON) {
		print_json(table, output, &out);
	} else {
		table_print_text(table, output);
	}
	put_flush(&out, output->file);
}
