// A table for people: aligned, with shares and bars, and no wider than the terminal.
#include "host/base/text.h"
#include "host/report/table.h"
#include "sonde/clock.h"

#define GAP 2
#define BAR_COLUMNS 10
#define SHARE_COLUMNS (GAP + 6 + 1 + BAR_COLUMNS)
#define TEXT_MIN_COLUMNS 12
// With no terminal to fit, a longer name is printed whole and pushes its row out of line.
#define TEXT_PADDED_COLUMNS 80
#define INDENT_MAX 40

struct layout {
	const struct table *table;
	const struct output *output;
	size_t *widths; // 0 for a column that is left out
	size_t indent_max;
	struct buf line, cell;
};

// A tree that gets too deep starts again at the margin, behind its depth.
static const char *cell_text(struct layout *layout, size_t row, size_t column)
{
	const struct table_cell *cell = table_cell(layout->table, row, column);
	size_t depth = !column && layout->table->depths.len ? layout->table->depths.at[row] : 0;
	size_t indent = depth % MAX(layout->indent_max, 1);
	layout->cell.len = 0;
	if (depth > indent)
		buf_format(&layout->cell, "+%-4zu", depth - indent);
	text_put_spaces(&layout->cell, indent);
	if (cell->text)
		text_put_safe(&layout->cell, cell->text);
	else if (cell->ns || layout->table->columns.at[column].use != USE_WITH_SHARE ||
		 layout->table->depths.len || layout->table->total_ns == 0)
		buf_format(&layout->cell, "%.3fs", ns_to_s(cell->ns));
	return buf_text(&layout->cell);
}

static size_t natural_width(struct layout *layout, size_t column)
{
	const struct table_column *info = &layout->table->columns.at[column];
	size_t width = strlen(info->title);
	bool shown = info->use == USE_ALWAYS || info->use == USE_WITH_SHARE;
	for (size_t row = 0; row < table_rows(layout->table) && info->use != USE_DATA_ONLY; row++) {
		const struct table_cell *cell = table_cell(layout->table, row, column);
		size_t columns = text_columns(cell_text(layout, row, column));
		shown |= cell->text ? *cell->text != 0 : cell->ns != 0;
		width = MAX(width, columns);
	}
	return shown ? width : 0;
}

static void widths_choose(struct layout *layout)
{
	const struct table *table = layout->table;
	size_t total = layout->output->margin;
	for (size_t column = 0; column < table->columns.len; column++) {
		size_t width = natural_width(layout, column);
		layout->widths[column] =
			MIN(width, layout->output->columns ? layout->output->columns
							   : TEXT_PADDED_COLUMNS);
		total += width ? layout->widths[column] + (column ? GAP : 0) +
					 (table->columns.at[column].use == USE_WITH_SHARE
						  ? SHARE_COLUMNS
						  : 0)
			       : 0;
	}
	// The widest text gives way; the first column counts for half, as it matters most.
	for (; layout->output->columns && total > layout->output->columns; total--) {
		size_t *widest = NULL;
		size_t most = 0;
		for (size_t column = 0; column < table->columns.len; column++) {
			size_t weight = layout->widths[column] * (column ? 2 : 1);
			if (table->columns.at[column].type == CELL_TEXT &&
			    layout->widths[column] > TEXT_MIN_COLUMNS && weight > most) {
				widest = &layout->widths[column];
				most = weight;
			}
		}
		if (!widest)
			break;
		--*widest;
	}
}

static void put_cell(struct layout *layout, size_t column, const char *text)
{
	size_t width = layout->widths[column];
	size_t used = text_columns(text);
	text_put_spaces(&layout->line, column ? GAP : layout->output->margin);
	if (layout->table->columns.at[column].type != CELL_TEXT) {
		text_put_spaces(&layout->line, width - MIN(width, used));
		buf_put_text(&layout->line, text);
		return;
	}
	used = text_put_fitted(&layout->line, text, layout->output->columns ? width : SIZE_MAX);
	text_put_spaces(&layout->line, width - MIN(width, used));
}

static void put_share(struct layout *layout, uint64_t ns)
{
	if (!ns || !layout->table->total_ns) {
		text_put_spaces(&layout->line, SHARE_COLUMNS);
		return;
	}
	double share = (double)ns / (double)layout->table->total_ns;
	buf_format(&layout->line, "%*s%5.1f%% %s", GAP, "", 100 * share,
		   output_style(layout->output, STYLE_ACCENT));
	text_put_bar(&layout->line, share, BAR_COLUMNS);
	buf_put_text(&layout->line, output_style(layout->output, STYLE_PLAIN));
}

static void line_end(struct layout *layout, enum style style)
{
	while (layout->line.len && VEC_LAST(&layout->line) == ' ')
		layout->line.len--;
	bool styled = style != STYLE_PLAIN;
	fprintf(layout->output->file, "%s%s%s\n", styled ? output_style(layout->output, style) : "",
		buf_text(&layout->line), styled ? output_style(layout->output, STYLE_PLAIN) : "");
	layout->line.len = 0;
}

void table_print_text(const struct table *table, const struct output *output)
{
	SCOPED_FREE size_t *widths = mem_zalloc(table->columns.len, sizeof(*widths));
	struct layout layout = { table, output, widths,
				 !output->columns || output->columns >= 200 ? INDENT_MAX
				 : output->columns >= 100		    ? INDENT_MAX / 2
									    : INDENT_MAX / 4 };
	widths_choose(&layout);
	for (size_t column = 0; column < table->columns.len; column++) {
		if (widths[column])
			put_cell(&layout, column, table->columns.at[column].title);
		if (table->columns.at[column].use == USE_WITH_SHARE)
			buf_format(&layout.line, "%*s%-*s", GAP + 1, "", SHARE_COLUMNS - GAP - 1,
				   "Share");
	}
	line_end(&layout, STYLE_STRONG);
	for (size_t row = 0; row < table_rows(table); row++) {
		for (size_t column = 0; column < table->columns.len; column++) {
			if (widths[column])
				put_cell(&layout, column, cell_text(&layout, row, column));
			if (table->columns.at[column].use == USE_WITH_SHARE)
				put_share(&layout, table_cell(table, row, column)->ns);
		}
		line_end(&layout, STYLE_PLAIN);
	}
	buf_deinit(&layout.line);
	buf_deinit(&layout.cell);
}
