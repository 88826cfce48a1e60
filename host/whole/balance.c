// How evenly the ranks or hosts share the work, and their time in MPI by call.
#include "host/profile/imbalance.h"
#include "host/profile/mpi_calls.h"
#include "host/whole/whole.h"
#include "sonde/clock.h"

#define IMBALANCE_LIMIT 20
#define UNSAMPLED_MATTERS_PERCENT 5
#define CALLS_SHOWN 8
#define OUTLIERS_SHOWN 5
// Below this, chance decides who has most.
#define WORK_MIN_NS (50 * NS_PER_MS)

struct balance {
	const struct profile *profile;
	struct imbalance found;
	char kind[8]; // as a title
};

static json_t *members_json(const struct balance *balance, const uint32_t *chosen, size_t count,
			    size_t most)
{
	SCOPED_BUF struct buf list = { 0 };
	members_put_list(&balance->found.members, balance->profile, chosen, count, most, &list);
	return json_text(buf_text(&list));
}

static json_t *spread_json(const struct balance *balance, const struct spread *spread)
{
	return json_pack(
		"{s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "total_s", sheet_real(ns_to_s(spread->sum)),
		"min_s", sheet_real(ns_to_s(spread->min)), "mean_s",
		sheet_real(ns_to_s(spread->mean)), "max_s", sheet_real(ns_to_s(spread->max)),
		"lowest", members_json(balance, &spread->lowest, 1, 1), "highest",
		members_json(balance, &spread->highest, 1, 1), "outliers",
		members_json(balance, spread->outliers.at, spread->outliers.len, SIZE_MAX));
}

static json_t *table_begin(json_t *summary, const struct balance *balance, const char *title,
			   const char *first)
{
	SCOPED_FREE char *lowest = str_format("Min %s", balance->kind);
	SCOPED_FREE char *highest = str_format("Max %s", balance->kind);
	SCOPED_FREE char *whole =
		str_format("%s of each %s", title, grouping_name(balance->found.members.grouping));
	json_t *table = sheet_table(summary, whole);
	sheet_column(table, first, "");
	sheet_column(table, "Min", "s");
	sheet_column(table, "Mean", "s");
	sheet_column(table, "Max", "s");
	sheet_column(table, lowest, "");
	sheet_column(table, highest, "");
	sheet_column(table, "Outliers", "");
	return table;
}

// Gives the same as JSON.
static json_t *row_add(json_t *table, const struct balance *balance, const char *name,
		       const struct spread *spread)
{
	static const char *const keys[] = { "min_s", "mean_s", "max_s", "lowest", "highest" };
	json_t *figures = spread_json(balance, spread);
	json_t *row = sheet_row(table);
	json_array_append_new(row, json_text(name));
	ARRAY_EACH(key, keys)
		json_array_append(row, json_object_get(figures, *key));
	json_array_append_new(row, members_json(balance, spread->outliers.at, spread->outliers.len,
						OUTLIERS_SHOWN));
	return figures;
}

static void calls_add(json_t *summary, const struct balance *balance, json_t *all)
{
	json_t *table = table_begin(summary, balance, "Time in MPI calls", "Call");
	json_t *calls = json_object();
	for (size_t i = 0; i < balance->found.rows.len; i++) {
		const struct spread *spread = &balance->found.rows.at[i];
		SCOPED_BUF struct buf label = { 0 };
		mpi_call_label(balance->profile, spread->subject.call, &label);
		SCOPED_JSON json_t *name = json_text(buf_text(&label));
		json_object_set_new(calls, json_string_value(name),
				    i < CALLS_SHOWN
					    ? row_add(table, balance, buf_text(&label), spread)
					    : spread_json(balance, spread));
	}
	json_object_set_new(all, "mpi_calls", calls);
}

// Ranks spin in MPI while they wait, so their whole CPU times are even however the work is shared.
static void metric_add(json_t *summary, const struct balance *balance)
{
	const struct spread *work = &balance->found.outside_mpi;
	if (work->max < WORK_MIN_NS)
		return;
	SCOPED_FREE char *name = str_format("%s Imbalance", balance->kind);
	SCOPED_JSON json_t *busiest = members_json(balance, &work->highest, 1, 1);
	double percent = 100 * (double)spread_excess(work) / (double)work->max;
	json_t *details = sheet_metric(summary, name, "%", percent);
	if (balance->found.unsampled.max * 100 > work->max * UNSAMPLED_MATTERS_PERCENT)
		json_object_set_new(details, "note", json_string("of the sampled time only"));
	if (percent > IMBALANCE_LIMIT && balance->found.members.grouping == GROUP_RANK)
		json_object_set_new(
			details, "flag",
			json_sprintf("rank %s works for %.3f s%s, and the average rank for %.3f s; "
				     "divide the work more evenly.%s",
				     json_string_value(busiest), ns_to_s(work->max),
				     work->sum < balance->found.total.sum ? " outside MPI" : "",
				     ns_to_s(work->mean),
				     balance->profile->table->n_sample_cpu
					     ? " 'sonde report imbalance' shows in which functions."
					     : ""));
}

// A collection that only counts has no samples to weigh.
static void counted_spread(struct imbalance *found, const json_t *streams)
{
	size_t count = found->members.streams.len;
	SCOPED_FREE uint64_t *times = mem_zalloc(count, sizeof(*times));
	struct spread spread = { 0 };
	for (size_t i = 0; i < json_array_size(streams); i++)
		if (found->members.of_stream[i] != MEMBER_NONE)
			times[found->members.of_stream[i]] +=
				summary_us(
					json_get_number(json_array_get(streams, i), "cpu_time_s")) *
				NS_PER_US;
	for (uint32_t i = 0; i < count; i++) {
		spread.sum += times[i];
		spread.lowest = times[i] < times[spread.lowest] ? i : spread.lowest;
		spread.highest = times[i] > times[spread.highest] ? i : spread.highest;
	}
	spread.min = times[spread.lowest];
	spread.mean = spread.sum / MAX(count, 1);
	spread.max = times[spread.highest];
	found->total = found->outside_mpi = spread;
}

static void balance_put(json_t *summary, const struct balance *balance)
{
	const struct imbalance *found = &balance->found;
	json_t *all = json_pack("{s:s, s:o}", "by", grouping_name(found->members.grouping), "count",
				sheet_integer(found->members.streams.len));
	json_t *table = table_begin(summary, balance, "CPU time", "Part");
	json_object_set_new(all, "cpu_time", row_add(table, balance, "All", &found->total));
	if (found->in_mpi.sum || found->unsampled.sum) {
		json_object_set_new(all, "outside_mpi",
				    row_add(table, balance, "Outside MPI", &found->outside_mpi));
		json_object_set_new(all, "in_mpi",
				    row_add(table, balance, "In MPI", &found->in_mpi));
		if (found->unsampled.sum)
			json_object_set_new(
				all, "not_sampled",
				row_add(table, balance, "Not sampled", &found->unsampled));
		calls_add(summary, balance, all);
	}
	json_object_set_new(summary, "imbalance", all);
	metric_add(summary, balance);
}

void whole_balance_add(json_t *summary, const struct builder *builder)
{
	Pb__Profile table;
	builder_lend(builder, &table);
	struct balance balance = { &(struct profile){ .table = &table, .summary = summary } };
	imbalance_init(&balance.found, balance.profile, &(struct query){ 0 }, SPREAD_BY_MPI_CALL);
	snprintf(balance.kind, sizeof(balance.kind), "%s",
		 grouping_title(balance.found.members.grouping));
	if (!table.n_sample_cpu)
		counted_spread(&balance.found, json_object_get(summary, "streams"));
	// Its tables come first, and the analysis's own after them.
	SCOPED_JSON json_t *own = json_incref(json_object_get(summary, "tables"));
	json_object_set_new(summary, "tables", json_array());
	if (balance.found.members.streams.len > 1 && balance.found.total.sum)
		balance_put(summary, &balance);
	json_array_extend(json_object_get(summary, "tables"), own);
	imbalance_deinit(&balance.found);
}
