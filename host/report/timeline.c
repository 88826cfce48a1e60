// What each thread did over time, with the run's devices, marks and series.
#include "host/report/timeline.h"

#include <math.h>

#include "host/profile/members.h"

#define TEXT_LANES 20
#define DATA_LANES 1000
#define DATA_SLICES 100

void timeline_label(const struct profile *profile, const struct query *query,
		    const struct slices *slices, size_t lane, struct buf *out)
{
	for (size_t i = 0; lane < slices->lanes && i < query->groups.len; i++) {
		struct node node = { slices->rows.at[lane].subject, query->groups.at[i],
				     .depth = 1 };
		buf_put_text(out, i ? " / " : "");
		frame_label(profile, &node, out);
	}
	buf_put_text(out, lane < slices->lanes ? "" : "Total");
}

// The columns of weights come between these cells and row_end()'s.
static void row_begin(struct table *table, const char *name, const char *kind, uint64_t begin_ns,
		      uint64_t end_ns)
{
	table_add_name(table, name);
	table_add_name(table, kind);
	table_add_time(table, begin_ns);
	table_add_time(table, end_ns);
}

static void row_end(struct table *table, double value, const char *unit)
{
	while (table->cells.len % table->columns.len < table->columns.len - 2)
		table_add_name(table, "");
	table_add_real(table, value);
	table_add_name(table, unit);
}

static void lane_add(struct table *table, const struct profile *profile, const struct query *query,
		     const struct slices *slices, size_t lane)
{
	struct buf label = { 0 };
	timeline_label(profile, query, slices, lane, &label);
	VEC_PUSH(&table->owned, buf_take_text(&label));
	const char *kind = lane < slices->lanes ? grouping_name(VEC_LAST(&query->groups)) : "total";
	for (size_t slice = 0; slice < slices->count; slice++) {
		row_begin(table, VEC_LAST(&table->owned), kind, slices_edge_ns(slices, slice),
			  slices_edge_ns(slices, slice + 1));
		for (size_t column = !profile_has_cpu_time(profile); column < slices->metrics;
		     column++)
			table_add_count(table, slices_of(slices, lane, column)[slice]);
		row_end(table, NAN, "");
	}
}

static void device_lane_add(struct table *table, const struct profile *profile,
			    const struct device_lane *lane)
{
	const struct slices *slices = lane->slices;
	struct buf label = { 0 };
	grouping_label_alone(profile, GROUP_QUEUE, device_lane_subject(lane), &label);
	buf_put_text(&label, lane->grouping == GROUP_TASK ? " / " : " on ");
	grouping_label(profile, lane->grouping == GROUP_TASK ? GROUP_TASK : GROUP_DEVICE,
		       device_lane_subject(lane), &label);
	VEC_PUSH(&table->owned, buf_take_text(&label));
	for (size_t slice = 0; slice < slices->count; slice++) {
		row_begin(table, VEC_LAST(&table->owned), grouping_name(lane->grouping),
			  slices_edge_ns(slices, slice), slices_edge_ns(slices, slice + 1));
		while (table->cells.len % table->columns.len < table->columns.len - 3)
			table_add_name(table, "");
		table_add_time(table, slices_of(slices, lane->lane, DEVICE_TIME_COLUMN)[slice]);
		row_end(table, NAN, "");
	}
}

static void series_add(struct table *table, const struct report_request *request,
		       const struct slices *slices)
{
	const struct profile *profile = request->profile;
	const Pb__Profile *in = profile->table;
	SCOPED_FREE double *means = slices_of_series(slices, profile);
	for (size_t series = 0; series < in->n_series_name; series++) {
		struct buf label = { 0 };
		if (!query_passes_stream(request->query, profile, in->series_stream[series]))
			continue;
		series_label(profile, series, &label);
		VEC_PUSH(&table->owned, buf_take_text(&label));
		for (size_t slice = 0; slice < slices->count; slice++) {
			row_begin(table, VEC_LAST(&table->owned), "series",
				  slices_edge_ns(slices, slice), slices_edge_ns(slices, slice + 1));
			row_end(table, means[series * slices->count + slice],
				profile_text(profile, in->series_unit[series]));
		}
	}
}

static struct err *print_data(const struct report_request *request, const struct query *query,
			      struct slices *slices)
{
	const struct profile *profile = request->profile;
	SCOPED(table_deinit) struct table table = { 0 };
	SCOPED(device_lanes_deinit) struct device_lanes devices = { 0 };
	slices_fill(slices, profile, query, DATA_SLICES);
	device_lanes_find(&devices, request, request->limit ? request->limit : DATA_LANES,
			  DATA_SLICES);
	table_add_column(&table, "Track", CELL_TEXT, USE_KEY);
	table_add_column(&table, "Kind", CELL_TEXT, USE_KEY);
	table_add_column(&table, "Begin", CELL_TIME, USE_KEY);
	table_add_column(&table, "End", CELL_TIME, USE_KEY);
	if (profile_has_cpu_time(profile))
		metric_column_add(&table, profile, METRIC_CPU, "", USE_ALWAYS);
	for (size_t i = 0; i < slices->rows.events.len; i++)
		metric_column_add(&table, profile, slices->rows.events.at[i], "", USE_ALWAYS);
	if (devices.list.len)
		metric_column_add(&table, profile, metric_of_tasks(profile), "", USE_ALWAYS);
	table_add_column(&table, "Value", CELL_REAL, USE_ALWAYS);
	table_add_column(&table, "Unit", CELL_TEXT, USE_ALWAYS);
	for (size_t lane = 0; lane <= slices->lanes; lane++)
		lane_add(&table, profile, query, slices, lane);
	for (size_t i = 0; i < devices.list.len; i++)
		device_lane_add(&table, profile, &devices.list.at[i]);
	series_add(&table, request, slices);
	struct moment moment;
	for (size_t i = 0; moment_get(profile, i, &moment); i++) {
		if (moment.end_ns < slices->begin_ns || moment.begin_ns > slices->end_ns)
			continue;
		row_begin(&table, moment.label, moment.is_pause ? "pause" : "mark", moment.begin_ns,
			  moment.end_ns);
		row_end(&table, NAN, "");
	}
	TRY(table_arrange(&table, &request->arrangement, 0));
	table_print(&table, &request->output);
	return NULL;
}

static struct err *print(const struct report_request *request)
{
	bool is_text = request->output.format == FORMAT_TEXT;
	struct query query = query_regrouped(
		request->query,
		request->query->groups.len ? request->query->groups.at[0] : GROUP_THREAD,
		GROUPING_COUNT);
	query.samples_only = true;
	// A thread that runs exec is in two processes.
	query.whole_threads =
		!query_groups_by(&query, GROUP_PROCESS) && !query_groups_by(&query, GROUP_PROGRAM);
	query.breadth = WEIGH_TIMES;
	SCOPED(slices_deinit) struct slices slices;
	slices_init(&slices, request->profile, &query,
		    request->limit ? request->limit
		    : is_text	   ? TEXT_LANES
				   : DATA_LANES);
	if (grouping_is_of_stream(query.groups.at[0]))
		slices_sort_by_label(&slices, request->profile, query.groups.at[0]);
	// A result that only counts has its series to show.
	if (request->profile->table->n_thread_pid || !request->profile->table->n_series_name)
		report_note_misses(request, slices.rows.len);
	if (!request->limit && slices.lanes < slices.rows.len)
		console_note(request->console,
			     "these are the %zu hottest of %zu tracks; -limit shows more",
			     slices.lanes, slices.rows.len);
	struct err *err = is_text ? timeline_print_text(request, &query, &slices)
				  : print_data(request, &query, &slices);
	VEC_FREE(&query.groups);
	return err;
}

const struct report report_timeline = {
	"timeline", "each thread over time, with waits, devices, marks and sensors", print
};
