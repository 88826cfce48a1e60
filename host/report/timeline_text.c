// The timeline as rows of blocks, one column for each slice.
#include <langinfo.h>
#include <math.h>

#include "host/base/text.h"
#include "host/profile/members.h"
#include "host/report/put.h"
#include "host/report/timeline.h"

#define DEFAULT_COLUMNS 120
#define NAME_COLUMNS 24
#define WEIGHT_COLUMNS 11
#define SLICES_LEAST 10
#define SLICES_MOST 400
#define TICK_EVERY 10
#define LISTED_MARKS 26
#define DEVICE_LANES 12
#define MERGED_SERIES 24 // of several streams together

struct chart {
	const struct profile *profile;
	const struct query *query;
	const struct slices *slices;
	struct table table;
	size_t drawn, waiting; // columns of the slices; the second is 0 without waits
	const char *const *glyphs;
};

#define LEVELS 8
#define GLYPH_WAIT (LEVELS + 1)

static const char *const *glyphs_choose(void)
{
	static const char *const blocks[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█", "·" };
	static const char *const digits[] = { " ", "1", "2", "3", "4", "5", "6", "7", "8", "." };
	return str_eq(nl_langinfo(CODESET), "UTF-8") ? blocks : digits;
}

// Anything above nothing shows.
static size_t level_of(double value, double full)
{
	return value > 0 && full > 0 ? (size_t)fmin(fmax(round(value / full * LEVELS), 1), LEVELS)
				     : 0;
}

// Per second, so that a short last slice is drawn like the others.
static double rate_of(const struct slices *slices, size_t lane, size_t column, size_t slice)
{
	uint64_t ns = slices_edge_ns(slices, slice + 1) - slices_edge_ns(slices, slice);
	return (double)slices_of(slices, lane, column)[slice] /
	       (double)MAX(ns, slices->step_ns / 2);
}

// What a full block stands for: for a time, a whole number of threads.
static double full_rate(const struct chart *chart, size_t first_lane, size_t end_lane)
{
	double peak = 0;
	for (size_t lane = first_lane; lane < end_lane; lane++)
		for (size_t slice = 0; slice < chart->slices->count; slice++)
			peak = fmax(peak, rate_of(chart->slices, lane, chart->drawn, slice));
	if (!metric_is_time(chart->profile, chart->query->metric))
		return peak;
	return end_lane <= chart->slices->lanes && query_groups_by(chart->query, GROUP_THREAD) &&
			       chart->query->metric != metric_of_tasks(chart->profile)
		       ? 1
		       : fmax(round(peak), 1);
}

static void row_end(struct chart *chart, struct buf *graph)
{
	struct table *table = &chart->table;
	while (table->cells.len % table->columns.len < table->columns.len - 1)
		table_add_name(table, "");
	table_add_text(table, "%s", buf_text(graph));
	buf_deinit(graph);
}

static uint64_t lane_sum(const struct slices *slices, size_t lane, size_t column)
{
	uint64_t sum = 0;
	for (size_t slice = 0; slice < slices->count; slice++)
		sum += slices_of(slices, lane, column)[slice];
	return sum;
}

static void lane_add(struct chart *chart, size_t lane, double full)
{
	const struct slices *slices = chart->slices;
	struct buf text = { 0 };
	timeline_label(chart->profile, chart->query, slices, lane, &text);
	table_add_text(&chart->table, "%s", buf_text(&text));
	table_add_count(&chart->table, lane_sum(slices, lane, chart->drawn));
	if (chart->waiting)
		table_add_count(&chart->table, lane_sum(slices, lane, chart->waiting));
	text.len = 0;
	for (size_t slice = 0; slice < slices->count; slice++) {
		size_t level = level_of(rate_of(slices, lane, chart->drawn, slice), full);
		bool waits = chart->waiting && slices_of(slices, lane, chart->waiting)[slice];
		buf_put_text(&text, chart->glyphs[!level && waits ? GLYPH_WAIT : level]);
	}
	row_end(chart, &text);
}

static void devices_add(struct chart *chart, const struct report_request *request, size_t count_max,
			struct buf *legend)
{
	SCOPED(device_lanes_deinit) struct device_lanes devices = { 0 };
	device_lanes_find(&devices, request, request->limit ? request->limit : DEVICE_LANES,
			  count_max);
	device_lanes_explain(&devices, chart->profile, legend);
	if (devices.list.len) {
		table_add_name(&chart->table, grouping_title(GROUP_QUEUE));
		table_add_name(&chart->table,
			       metric_title(chart->profile, metric_of_tasks(chart->profile)));
		table_end_row(&chart->table);
	}
	for (size_t i = 0; i < devices.list.len; i++) {
		const struct device_lane *lane = &devices.list.at[i];
		struct buf text = { 0 };
		text_put_spaces(&text, lane->grouping == GROUP_TASK ? 2 : 0);
		grouping_label_alone(chart->profile, lane->grouping, device_lane_subject(lane),
				     &text);
		buf_cell_add(&chart->table, &text);
		table_add_time(&chart->table,
			       lane_sum(lane->slices, lane->lane, DEVICE_TIME_COLUMN));
		for (size_t slice = 0; slice < lane->slices->count; slice++)
			buf_put_text(&text,
				     chart->glyphs[level_of(rate_of(lane->slices, lane->lane,
								    DEVICE_TIME_COLUMN, slice),
							    1)]);
		row_end(chart, &text);
	}
}

static void series_add(struct chart *chart, const struct report_request *request,
		       struct buf *legend)
{
	size_t most = chart->profile->table->n_stream_host > 1 ? MAX(request->limit, MERGED_SERIES)
							       : SIZE_MAX;
	size_t passed = 0;
	const Pb__Profile *in = chart->profile->table;
	size_t count = chart->slices->count;
	SCOPED_FREE double *all = slices_of_series(chart->slices, chart->profile);
	for (size_t series = 0; series < in->n_series_name; series++) {
		const double *means = all + series * count;
		const char *unit = profile_text(chart->profile, in->series_unit[series]);
		SCOPED_BUF struct buf name = { 0 };
		struct buf graph = { 0 };
		double low = NAN;
		double high = NAN;
		for (size_t slice = 0; slice < count; slice++) {
			low = fmin(low, means[slice]);
			high = fmax(high, means[slice]);
		}
		if (isnan(high) ||
		    !query_passes_stream(chart->query, chart->profile, in->series_stream[series]) ||
		    passed++ >= most)
			continue;
		series_label(chart->profile, series, &name);
		double full = str_eq(unit, "%") ? fmax(high, 100) : high;
		for (size_t slice = 0; slice < count; slice++)
			buf_put_text(&graph, chart->glyphs[level_of(means[slice], full)]);
		table_add_text(&chart->table, "%s", buf_text(&name));
		row_end(chart, &graph);
		put_safe(legend, buf_text(&name));
		buf_format(legend, high < 1e4 ? ": %.4g to %.4g" : ": %.0f to %.0f", low, high);
		buf_put_text(legend, in->series_unit[series] ? " " : "");
		put_safe(legend, unit);
		put_char(legend, '\n');
	}
	if (passed > most)
		console_note(request->console,
			     "these are %zu of %zu series; -filter host=NAME chooses, and -limit "
			     "shows more",
			     most, passed);
}

// The first marks are lettered, and listed below.
static void moments_add(struct chart *chart, struct buf *legend)
{
	const struct slices *slices = chart->slices;
	SCOPED_BUF struct buf graph = { 0 };
	struct moment moment;
	size_t marks = 0;
	bool any = false;
	text_put_spaces(&graph, slices->count);
	for (size_t i = 0; moment_get(chart->profile, i, &moment); i++) {
		if (moment.end_ns < slices->begin_ns || moment.begin_ns > slices->end_ns)
			continue;
		bool listed = !moment.is_pause && marks < LISTED_MARKS;
		uint8_t letter = listed ? (uint8_t)('a' + marks++) : moment.is_pause ? '=' : '^';
		for (size_t slice = slices_at(slices, moment.begin_ns);
		     slice <= slices_at(slices, moment.end_ns); slice++)
			graph.at[slice] = graph.at[slice] == ' ' ? letter : graph.at[slice];
		any = true;
		if (!listed)
			continue;
		buf_format(legend, "%c: %.3f s ", letter, (double)moment.begin_ns / 1e9);
		put_safe(legend, moment.label);
		put_char(legend, '\n');
	}
	if (any) {
		table_add_name(&chart->table, "Marks (= is paused)");
		row_end(chart, &graph);
	}
}

// In the form of timeline_label().
static char *lanes_title(const struct query *query)
{
	struct buf title = { 0 };
	for (size_t i = 0; i < query->groups.len; i++)
		buf_format(&title, "%s%s", i ? " / " : "", grouping_title(query->groups.at[i]));
	return buf_take_text(&title);
}

static char *axis_make(const struct slices *slices)
{
	struct buf axis = { 0 };
	for (size_t slice = 0; slice < slices->count; slice += TICK_EVERY) {
		SCOPED_FREE char *tick =
			str_format("|%.10gs", (double)slices_edge_ns(slices, slice) / 1e9);
		if (axis.len > slice || slice + strlen(tick) > slices->count)
			continue;
		text_put_spaces(&axis, slice - axis.len);
		buf_put_text(&axis, tick);
	}
	text_put_spaces(&axis, slices->count - axis.len);
	return buf_take_text(&axis);
}

static void scale_explain(const struct chart *chart, double full, double total_full,
			  struct buf *legend)
{
	const struct profile *profile = chart->profile;
	double step_ns = (double)chart->slices->step_ns;
	buf_format(legend, "A column is %g ms; %s is ", step_ns / 1e6, chart->glyphs[LEVELS]);
	if (!metric_is_time(profile, chart->query->metric))
		buf_format(legend, "%.0f events (Total: %.0f)", full * step_ns,
			   total_full * step_ns);
	else
		buf_format(legend, "%.0f %s (Total: %.0f)", full,
			   metric_is_wait(profile, chart->query->metric) ? "waiting" : "running",
			   total_full);
	if (chart->waiting)
		buf_format(legend, "; %s is waiting", chart->glyphs[GLYPH_WAIT]);
	put_char(legend, '\n');
}

static void legend_print(struct buf *legend, const struct output *output)
{
	SCOPED(str_vec_deinit) struct str_vec lines = { 0 };
	str_vec_split(&lines, buf_text(legend), "\n");
	legend->len = 0;
	put_char(legend, '\n');
	for (size_t i = 0; i < lines.len; i++) {
		text_put_fitted(legend, lines.at[i], output->columns ? output->columns : SIZE_MAX);
		put_char(legend, '\n');
	}
	put_flush(legend, output->file);
}

static void chart_deinit(struct chart *chart)
{
	table_deinit(&chart->table);
}

struct err *timeline_print_text(const struct report_request *request, const struct query *query,
				struct slices *slices)
{
	const struct profile *profile = request->profile;
	SCOPED(chart_deinit)
	struct chart chart = { profile, query, slices, .glyphs = glyphs_choose() };
	SCOPED_BUF struct buf legend = { 0 };
	for (size_t i = 0; i < slices->rows.events.len; i++) {
		if (slices->rows.events.at[i] == query->metric)
			chart.drawn = 1 + i;
		else if (metric_is_blocking(profile, slices->rows.events.at[i]))
			chart.waiting = 1 + i;
	}
	size_t width = request->output.columns ? request->output.columns : DEFAULT_COLUMNS;
	size_t taken = NAME_COLUMNS + WEIGHT_COLUMNS * (chart.waiting ? 2 : 1) + 2;
	size_t count_max = MIN(MAX(width, taken + SLICES_LEAST) - taken, SLICES_MOST);
	slices_fill(slices, profile, query, count_max);
	VEC_PUSH(&chart.table.owned, lanes_title(query));
	table_add_column(&chart.table, VEC_LAST(&chart.table.owned), CELL_TEXT, USE_KEY);
	metric_column_add(&chart.table, profile, query->metric, "", USE_ALWAYS);
	if (chart.waiting)
		metric_column_add(&chart.table, profile, slices->rows.events.at[chart.waiting - 1],
				  "", USE_ALWAYS);
	VEC_PUSH(&chart.table.owned, axis_make(slices));
	table_add_column(&chart.table, VEC_LAST(&chart.table.owned), CELL_NUMERAL, USE_KEY);

	double full = full_rate(&chart, 0, slices->lanes);
	double total_full = full_rate(&chart, slices->lanes, slices->lanes + 1);
	for (size_t lane = 0; lane < slices->lanes; lane++)
		lane_add(&chart, lane, full);
	TRY(table_arrange(&chart.table, &request->arrangement, 0));
	lane_add(&chart, slices->lanes, total_full);
	scale_explain(&chart, full, total_full, &legend);
	devices_add(&chart, request, count_max, &legend);
	series_add(&chart, request, &legend);
	moments_add(&chart, &legend);
	table_print(&chart.table, &request->output);
	if (!chart.table.lists_columns)
		legend_print(&legend, &request->output);
	return NULL;
}
