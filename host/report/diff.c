#include "host/report/diff.h"

#include <math.h>

#include "host/base/text.h"
#include "host/report/columns.h"
#include "host/report/put.h"

#define TEXT_ROWS 20
#define NARROW_COLUMNS 100 // here the interval is worth more than the difference

static bool is_time(const struct comparison *comparison)
{
	const struct pairing *side = comparison->runs[SIDE_NEW].at;
	return metric_is_time(side->profile, side->query->metric);
}

static double percent_of(double ratio)
{
	return 100 * (ratio - 1);
}

static double ratio_of(const struct compared *row)
{
	double base = row->sides[SIDE_BASE].value;
	return base > 0 ? row->sides[SIDE_NEW].value / base : INFINITY;
}

static void interval_put(const struct compared *row, struct buf *out)
{
	buf_format(out, "%+.0f%% ", floor(percent_of(row->ratio.low)));
	if (row->ratio.high < 100)
		buf_format(out, "to %+.0f%%", ceil(percent_of(row->ratio.high)));
	else
		buf_put_text(out, "or more");
}

void compared_describe(const struct compared *row, const struct comparison *comparison,
		       struct buf *out)
{
	double base = row->sides[SIDE_BASE].value;
	double now = row->sides[SIDE_NEW].value;
	if (is_time(comparison))
		buf_format(out, "%.3f s to %.3f s", base / 1e9, now / 1e9);
	else
		buf_format(out, "%s to %s", text_count((uint64_t)base).text,
			   text_count((uint64_t)now).text);
	if (base <= 0)
		return;
	buf_format(out, ", %+.1f%% (", percent_of(ratio_of(row)));
	interval_put(row, out);
	buf_put_text(out, ")");
}

static const char *verdict_of(const struct compared *row, const struct comparison *comparison)
{
	if (row->change == CHANGE_UNSURE)
		return "";
	if (is_time(comparison))
		return row->change == CHANGE_MORE ? "slower" : "faster";
	return row->change == CHANGE_MORE ? "more" : "fewer";
}

// As text the titles are short, and the interval is one column.
static void columns_add(struct table *table, const struct report_request *request,
			const struct comparison *comparison)
{
	static const char *const titles[] = { "Base", "New", "Difference" };
	const struct query *query = request->query;
	bool is_text = request->output.format == FORMAT_TEXT;
	for (size_t i = 0; i < query->groups.len; i++)
		table_add_column(table, grouping_title(query->groups.at[i]), CELL_TEXT, USE_KEY);
	ARRAY_EACH(title, titles) {
		SCOPED_FREE char *suffix = str_format(":%s", *title);
		metric_column_add(table, request->profile, query->metric, suffix, USE_ALWAYS);
		VEC_LAST(&table->columns).heading = *title;
	}
	VEC_LAST(&table->columns).type = is_time(comparison) ? CELL_TIME_CHANGE : CELL_COUNT_CHANGE;
	if (is_text && request->output.columns && request->output.columns < NARROW_COLUMNS)
		VEC_LAST(&table->columns).use = USE_DATA_ONLY;
	table_add_column(table, "Change", CELL_PERCENT_CHANGE, USE_ALWAYS);
	table_add_column(table, "Change:Low", CELL_PERCENT_CHANGE, USE_DATA_ONLY);
	table_add_column(table, "Change:High", CELL_PERCENT_CHANGE, USE_DATA_ONLY);
	table_add_column(table, "Interval", CELL_NUMERAL, is_text ? USE_ALWAYS : USE_NEVER);
	table_add_column(table, "Verdict", CELL_TEXT, USE_KEY);
	table_add_column(table, "Module", CELL_TEXT,
			 query_groups_by(query, GROUP_FUNCTION) &&
					 !query_groups_by(query, GROUP_MODULE)
				 ? USE_IF_FILLED
				 : USE_NEVER);
}

static void row_add(struct table *table, const struct compared *row,
		    const struct comparison *comparison)
{
	SCOPED_BUF struct buf interval = { 0 };
	interval_put(row, &interval);
	for (size_t i = 0; i < row->labels.len; i++)
		table_add_name(table, row->labels.at[i]);
	ARRAY_EACH(side, row->sides)
		table_add_count(table, (uint64_t)side->value);
	table_add_real(table, compared_growth(row) / (is_time(comparison) ? 1e9 : 1));
	table_add_real(table, percent_of(ratio_of(row)));
	table_add_real(table, percent_of(row->ratio.low));
	table_add_real(table, percent_of(row->ratio.high));
	table_add_text(table, "%s", buf_text(&interval));
	table_add_name(table, verdict_of(row, comparison));
	table_add_name(table, row->module);
}

static void line_print(const struct output *output, enum style style, struct buf *text)
{
	SCOPED_FREE char *safe = text_safe(buf_text(text));
	text->len = 0;
	text_put_fitted(text, safe, output->columns ? output->columns : SIZE_MAX);
	fprintf(output->file, "%s%s%s\n", output_style(output, style), buf_text(text),
		output_style(output, STYLE_PLAIN));
	text->len = 0;
}

static void heading_print(const struct report_request *request, const struct comparison *comparison,
			  const char *heading)
{
	SCOPED_BUF struct buf text = { 0 };
	const char *verdict = verdict_of(&comparison->total, comparison);
	buf_put_text(&text, heading);
	line_print(&request->output, STYLE_STRONG, &text);
	buf_put_text(&text, "In all ");
	compared_describe(&comparison->total, comparison, &text);
	if (comparison->mismatch)
		verdict = "not comparable";
	buf_format(&text, ": %s", *verdict ? verdict : "within the noise");
	line_print(&request->output, *verdict ? STYLE_ALERT : STYLE_PLAIN, &text);
	fputc('\n', request->output.file);
}

struct err *diff_print(const struct report_request *request, const struct comparison *comparison,
		       const char *heading)
{
	SCOPED(table_deinit) struct table table = { 0 };
	bool is_text = request->output.format == FORMAT_TEXT;
	size_t sure = 0;
	columns_add(&table, request, comparison);
	for (size_t i = 0; i < comparison->rows.len; i++) {
		row_add(&table, &comparison->rows.at[i], comparison);
		sure += comparison->rows.at[i].change != CHANGE_UNSURE;
	}
	size_t limit = request->limit || !is_text ? request->limit : MAX(sure, TEXT_ROWS);
	TRY(table_arrange(&table, &request->arrangement, limit));
	is_text &= !table.lists_columns;
	for (enum side side = 0; side < SIDE_COUNT; side++)
		if (comparison->total.sides[side].value <= 0)
			console_note(request->console,
				     "warning: nothing of the %s side is in this comparison; check "
				     "that the filters and the metric fit both",
				     side == SIDE_BASE ? "base" : "new");
	if (is_text)
		heading_print(request, comparison, heading);
	table_print(&table, &request->output);
	if (!is_text)
		return NULL;
	SCOPED_BUF struct buf text = { 0 };
	if (comparison->mismatch)
		buf_format(&text, "No verdicts, since %s", comparison->mismatch);
	else
		buf_format(&text, "%zu of %s changed beyond the noise (99%% confidence, -noise %g)",
			   sure, text_count(comparison->rows.len).text,
			   100 * comparison->tolerance.drift);
	if (table_rows(&table) < comparison->rows.len)
		buf_put_text(&text, "; -limit shows more");
	fputc('\n', request->output.file);
	line_print(&request->output, STYLE_FAINT, &text);
	return NULL;
}
