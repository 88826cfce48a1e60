#include "host/report/spreads.h"

#include <math.h>

#include "host/profile/mpi_calls.h"

#define TEXT_OUTLIERS 4

static void weight_column_add(struct table *table, const struct report_request *request,
			      const char *heading)
{
	SCOPED_FREE char *suffix = str_format(":%s", heading);
	metric_column_add(table, request->profile, request->query->metric, suffix, USE_ALWAYS);
	VEC_LAST(&table->columns).heading = heading;
}

void spread_columns_add(struct table *table, const struct report_request *request,
			const struct members *members, bool is_brief)
{
	bool of_ranks = members->grouping == GROUP_RANK;
	enum column_type type = of_ranks ? CELL_NUMERAL : CELL_TEXT;
	weight_column_add(table, request, "Min");
	weight_column_add(table, request, "Mean");
	weight_column_add(table, request, "Max");
	table_add_column(table, of_ranks ? "Max Rank" : "Max Host", type, USE_ALWAYS);
	if (is_brief)
		return;
	table_add_column(table, "Outliers", CELL_TEXT, USE_IF_FILLED);
	table_add_column(table, of_ranks ? "Min Rank" : "Min Host", type, USE_ALWAYS);
	table_add_column(table, "Max/Mean", CELL_REAL, USE_ALWAYS);
}

static void members_cell_add(struct table *table, const struct report_request *request,
			     const struct members *members, const uint32_t *chosen, size_t count)
{
	struct buf text = { 0 };
	members_put_list(members, request->profile, chosen, count,
			 request->output.format == FORMAT_TEXT ? TEXT_OUTLIERS : SIZE_MAX, &text);
	buf_cell_add(table, &text);
}

void spread_cells_add(struct table *table, const struct report_request *request,
		      const struct members *members, const struct spread *spread, bool is_brief)
{
	table_add_count(table, spread->min);
	table_add_count(table, spread->mean);
	table_add_count(table, spread->max);
	members_cell_add(table, request, members, &spread->highest, spread->sum > 0);
	if (is_brief)
		return;
	members_cell_add(table, request, members, spread->outliers.at, spread->outliers.len);
	members_cell_add(table, request, members, &spread->lowest, spread->sum > 0);
	table_add_real(table, spread->sum ? (double)spread->max * (double)members->streams.len /
						    (double)spread->sum
					  : NAN);
}

bool spreads_are_shown(const struct report_request *request)
{
	SCOPED(members_deinit) struct members members;
	members_init(&members, request->profile, request->query);
	return request->output.format == FORMAT_TEXT && members.streams.len > 1 &&
	       query_groups_only_frames(request->query);
}

void spread_note_brief(const struct report_request *request, const struct members *members)
{
	fflush(request->output.file);
	console_note(
		request->console,
		"Min, Mean and Max are over %zu %ss; 'sonde report imbalance' names the outliers%s",
		members->streams.len, grouping_name(members->grouping),
		profile_has_mpi(request->profile) ? ", and 'sonde report mpi' the calls" : "");
}

void spread_note_gaps(const struct report_request *request)
{
	const Pb__Profile *in = request->profile->table;
	size_t counts[STREAM_ABSENT + 1] = { 0 };
	for (uint32_t stream = 0; stream < in->n_stream_state; stream++)
		if (in->stream_role[stream] != ROLE_WATCHED &&
		    query_passes_stream(request->query, request->profile, stream))
			counts[in->stream_state[stream]]++;
	size_t all = counts[STREAM_COMPLETE] + counts[STREAM_PARTIAL] + counts[STREAM_ABSENT];
	if (counts[STREAM_ABSENT])
		console_note(request->console,
			     "%zu of %zu streams gave no data, and are in none of these figures",
			     counts[STREAM_ABSENT], all);
	if (counts[STREAM_PARTIAL] && counts[STREAM_COMPLETE])
		console_note(request->console,
			     "%zu of %zu streams are partial, and may seem to have had less work",
			     counts[STREAM_PARTIAL], all);
}
