// A table for people: aligned, with shares and bars, and no wider than the terminal.
#include "host/base/parallel.h"
#include "host/base/text.h"
#include "host/report/put.h"
#include "host/report/table.h"
#include "sonde/clock.h"

#define GAP 2
#define BAR_COLUMNS 10
#define PERCENT_COLUMNS 6
// What a column of names shrinks to before bars and other columns go, and after that.
#define NAME_FAIR_COLUMNS 24
#define NAME_LEAST_COLUMNS 4
// With no terminal to fit, a longer name is printed whole and pushes its row out of line.
#define TEXT_PADDED_COLUMNS 80
#define INDENT_MAX 40
#define BLOCK_ROWS 512
#define BLOCKS_AT_ONCE 16

struct layout {
	const struct table *table;
	const struct output *output;
	size_t *natural, *widths; // 0 for a column that is left out
	size_t indent_max, bar_columns, dropped;
	struct buf out, cell;
	size_t first_row; // of a block
};

// A greater time is never narrower, as natural_width() expects.
static void short_time_put(struct buf *out, double ns)
{
	if (ns < 1e6)
		buf_format(out, "%6.1fus", ns / 1e3);
	else if (ns < 999e6)
		buf_format(out, "%6.2fms", ns / 1e6);
	else
		buf_format(out, "%7.3fs", ns / 1e9);
}

static void number_put(struct buf *out, enum column_type type, const struct table_cell *cell)
{
	if (type == CELL_TIME) {
		put_decimal(out, (cell->ns + NS_PER_MS / 2) / NS_PER_MS, 3);
		put_char(out, 's');
	} else if (type == CELL_SHORT_TIME) {
		short_time_put(out, (double)cell->ns);
	} else if (type == CELL_ADDRESS) {
		put_address(out, cell->count);
	} else if (type == CELL_REAL) {
		buf_format(out, "%.3f", cell->real);
	} else if (type == CELL_TIME_CHANGE) {
		buf_format(out, "%+.3fs", cell->real);
	} else if (type == CELL_COUNT_CHANGE) {
		buf_format(out, "%+.0f", cell->real);
	} else if (type == CELL_PERCENT_CHANGE) {
		buf_format(out, cell->real < 1000 ? "%+.1f%%" : "%+.0f%%", cell->real);
	} else {
		buf_put_text(out, text_count(cell->count).text);
	}
}

// Leaves the text in layout->cell, and gives its width. A tree that gets too deep starts again at
// the margin, behind its depth.
static size_t cell_render(struct layout *layout, size_t row, size_t column)
{
	const struct table *table = layout->table;
	const struct table_cell *cell = table_cell(table, row, column);
	struct buf *out = &layout->cell;
	out->len = 0;
	if (!column && table->depths.len) {
		size_t depth = table->depths.at[row];
		size_t indent = depth % layout->indent_max;
		if (depth > indent) {
			put_char(out, '+');
			put_count(out, depth - indent);
			text_put_spaces(out, 5 - MIN(out->len, 5));
		}
		text_put_spaces(out, indent);
	}
	size_t lead = out->len;
	if (cell->text)
		return lead + put_safe(out, cell->text);
	if (cell->count || table->columns.at[column].use != USE_WITH_SHARE || table->depths.len ||
	    !table->total)
		number_put(out, table->columns.at[column].type, cell);
	return out->len;
}

static size_t title_render(struct layout *layout, size_t column)
{
	const struct table_column *info = &layout->table->columns.at[column];
	layout->cell.len = 0;
	return put_safe(&layout->cell, info->heading ? info->heading : info->title);
}

// The widest number of a column is its greatest, and text that repeats the row above is no wider.
static size_t natural_width(struct layout *layout, size_t column, size_t most)
{
	const struct table *table = layout->table;
	const struct table_column *info = &table->columns.at[column];
	size_t width = title_render(layout, column);
	bool shown = info->use < USE_IF_FILLED;
	struct table_cell widest = { 0 };
	for (size_t row = 0, rows = table_rows(table); row < rows && !(shown && width >= most);
	     row++) {
		const struct table_cell *cell = table_cell(table, row, column);
		if (column && cell->text && cell->text == widest.text)
			continue;
		if (!cell->text && info->type < CELL_REAL && cell->count < widest.count)
			continue;
		widest.text = cell->text;
		widest.count = cell->text ? widest.count : cell->count + 1;
		shown |= cell->text ? *cell->text != 0 : cell->count != 0;
		size_t used = cell_render(layout, row, column);
		width = MAX(width, used);
	}
	return shown ? MIN(width, most) : 0;
}

static void natural_widths_measure(struct layout *layout)
{
	size_t most = layout->output->columns ? layout->output->columns : TEXT_PADDED_COLUMNS;
	for (size_t column = 0; column < layout->table->columns.len; column++) {
		const struct table_column *info = &layout->table->columns.at[column];
		if (info->use < USE_DATA_ONLY)
			layout->natural[column] = natural_width(
				layout, column, info->type == CELL_TEXT ? most : SIZE_MAX);
	}
}

static size_t share_columns(const struct layout *layout, size_t column)
{
	if (layout->table->columns.at[column].use != USE_WITH_SHARE)
		return 0;
	return GAP + PERCENT_COLUMNS + (layout->bar_columns ? 1 + layout->bar_columns : 0);
}

// The widest text gives way; a key counts for half, as it matters most.
static bool widths_fit(struct layout *layout, size_t least)
{
	const struct table *table = layout->table;
	size_t total = layout->output->margin;
	for (size_t column = 0; column < table->columns.len; column++) {
		layout->widths[column] = layout->natural[column];
		if (layout->widths[column])
			total += layout->widths[column] + (column ? GAP : 0) +
				 share_columns(layout, column);
	}
	for (; layout->output->columns && total > layout->output->columns; total--) {
		size_t *widest = NULL;
		size_t most = least;
		for (size_t column = 0; column < table->columns.len; column++) {
			bool is_key = !column || table->columns.at[column].use == USE_KEY;
			size_t weight = layout->widths[column] * (is_key ? 1 : 2);
			if (table->columns.at[column].type == CELL_TEXT && weight > most) {
				widest = &layout->widths[column];
				most = weight;
			}
		}
		if (!widest)
			return false;
		--*widest;
	}
	return true;
}

static void widths_choose(struct layout *layout)
{
	natural_widths_measure(layout);
	if (widths_fit(layout, NAME_FAIR_COLUMNS))
		return;
	layout->bar_columns = 0;
	for (size_t column = layout->table->columns.len; !widths_fit(layout, NAME_FAIR_COLUMNS);) {
		if (!--column) {
			widths_fit(layout, NAME_LEAST_COLUMNS);
			return;
		}
		enum column_use use = layout->table->columns.at[column].use;
		if (use != USE_KEY && use != USE_WITH_SHARE && layout->natural[column]) {
			layout->natural[column] = 0;
			layout->dropped++;
		}
	}
}

// Places layout->cell, which is `used` wide.
static void cell_place(struct layout *layout, size_t column, size_t used)
{
	size_t width = layout->widths[column];
	bool is_text = layout->table->columns.at[column].type == CELL_TEXT;
	text_put_spaces(&layout->out, (column ? GAP : layout->output->margin) +
					      (is_text ? 0 : width - MIN(width, used)));
	if (used > width && layout->output->columns)
		used = text_put_fitted(&layout->out, buf_text(&layout->cell), width);
	else
		buf_put(&layout->out, layout->cell.at, layout->cell.len);
	text_put_spaces(&layout->out, is_text ? width - MIN(width, used) : 0);
}

static void share_place(struct layout *layout, size_t column, const struct table_cell *cell)
{
	struct buf *out = &layout->out;
	if (cell->text || !cell->count || !layout->table->total) {
		text_put_spaces(out, share_columns(layout, column));
		return;
	}
	double share = MIN((double)cell->count / (double)layout->table->total, 1);
	uint64_t tenths = (uint64_t)(share * 1000 + 0.5);
	text_put_spaces(out, GAP + (tenths < 1000) + (tenths < 100));
	put_decimal(out, tenths, 1);
	put_char(out, '%');
	if (!layout->bar_columns)
		return;
	put_char(out, ' ');
	if (!tenths) { // as most rows of a long table are
		text_put_spaces(out, layout->bar_columns);
		return;
	}
	buf_put_text(out, output_style(layout->output, STYLE_ACCENT));
	text_put_bar(out, share, layout->bar_columns);
	buf_put_text(out, output_style(layout->output, STYLE_PLAIN));
}

static void line_end(struct layout *layout, bool styled)
{
	while (layout->out.len && VEC_LAST(&layout->out) == ' ')
		layout->out.len--;
	buf_put_text(&layout->out, styled ? output_style(layout->output, STYLE_PLAIN) : "");
	put_char(&layout->out, '\n');
}

static void heading_place(struct layout *layout)
{
	buf_put_text(&layout->out, output_style(layout->output, STYLE_STRONG));
	for (size_t column = 0; column < layout->table->columns.len; column++) {
		if (layout->widths[column])
			cell_place(layout, column, title_render(layout, column));
		if (share_columns(layout, column))
			buf_format(&layout->out, "%*s%-*s", GAP + 1, "",
				   (int)share_columns(layout, column) - GAP - 1, "Share");
	}
	line_end(layout, true);
}

static void block_place(void *blocks, size_t number)
{
	struct layout layout_here =
		((struct layout *)blocks)[number]; // so that threads share no cache line
	struct layout *layout = &layout_here;
	const struct table *table = layout->table;
	size_t from = layout->first_row;
	size_t section = from ? VEC_COUNT_UP_TO(&table->sections, first, from - 1) : 0;
	section -= section != 0;
	for (size_t row = from; row < MIN(table_rows(table), from + BLOCK_ROWS); row++) {
		if (section + 1 < table->sections.len &&
		    table->sections.at[section + 1].first == row) {
			section++;
			put_char(&layout->out, '\n');
		}
		bool is_head = table->sections.len && table->sections.at[section].head == row;
		buf_put_text(&layout->out,
			     is_head ? output_style(layout->output, STYLE_STRONG) : "");
		for (size_t column = 0; column < table->columns.len; column++) {
			if (layout->widths[column])
				cell_place(layout, column, cell_render(layout, row, column));
			if (share_columns(layout, column))
				share_place(layout, column, table_cell(table, row, column));
		}
		line_end(layout, is_head);
	}
	((struct layout *)blocks)[number] = layout_here;
}

// A call tree can have a million rows, so blocks of them are laid out on all cores.
static void rows_print(const struct layout *layout)
{
	struct layout blocks[BLOCKS_AT_ONCE];
	ARRAY_EACH(block, blocks) {
		*block = *layout;
		block->out = block->cell = (struct buf){ 0 };
	}
	for (size_t row = 0; row < table_rows(layout->table);) {
		size_t count = 0;
		for (; count < BLOCKS_AT_ONCE && row < table_rows(layout->table); row += BLOCK_ROWS)
			blocks[count++].first_row = row;
		parallel_each(count, block_place, blocks);
		for (size_t i = 0; i < count; i++)
			put_flush(&blocks[i].out, layout->output->file);
	}
	ARRAY_EACH(block, blocks) {
		buf_deinit(&block->out);
		buf_deinit(&block->cell);
	}
}

void table_print_text(const struct table *table, const struct output *output)
{
	SCOPED_FREE size_t *widths = mem_zalloc(2 * table->columns.len, sizeof(*widths));
	struct layout layout = { table,
				 output,
				 widths + table->columns.len,
				 widths,
				 !output->columns || output->columns >= 200 ? INDENT_MAX
				 : output->columns >= 100		    ? INDENT_MAX / 2
									    : INDENT_MAX / 4,
				 BAR_COLUMNS };
	widths_choose(&layout);
	heading_place(&layout);
	put_flush(&layout.out, output->file);
	rows_print(&layout);
	if (layout.dropped)
		buf_format(&layout.out, "%*s%s(%zu more column%s: see -column)%s\n",
			   (int)output->margin, "", output_style(output, STYLE_FAINT),
			   layout.dropped, layout.dropped > 1 ? "s" : "",
			   output_style(output, STYLE_PLAIN));
	put_flush(&layout.out, output->file);
	buf_deinit(&layout.out);
	buf_deinit(&layout.cell);
}
