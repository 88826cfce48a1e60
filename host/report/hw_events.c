// Every sampled event, by function, after the metrics that follow from them.
#include "host/pmu/row_metrics.h"
#include "host/report/list.h"

// A metric that is just a count would repeat its event's column.
static bool is_derived(const struct row_metrics *metrics, size_t column)
{
	return metrics->columns.at[column].metric->role != METRIC_COUNT;
}

static void derived_cells_add(struct table *table, const struct row_metrics *metrics,
			      const struct nodes *rows, size_t row)
{
	SCOPED_FREE uint64_t *weights = mem_zalloc(rows->events.len, sizeof(*weights));
	SCOPED_FREE double *values = mem_zalloc(metrics->columns.len, sizeof(*values));
	for (size_t i = 0; i < rows->events.len; i++)
		weights[i] = nodes_weight(rows, row, i)->self;
	row_metrics_measure(metrics, weights, values);
	for (size_t column = 0; column < metrics->columns.len; column++)
		if (is_derived(metrics, column))
			table_add_real(table, values[column]);
}

static void table_fill(struct table *table, const struct profile *profile,
		       const struct query *query, const struct nodes *rows)
{
	SCOPED_FREE const char **names = mem_zalloc(rows->events.len, sizeof(*names));
	for (size_t i = 0; i < rows->events.len; i++)
		names[i] = metric_name(profile, rows->events.at[i]);
	SCOPED(row_metrics_deinit) struct row_metrics metrics;
	row_metrics_init(&metrics, profile->summary, names, rows->events.len);
	list_columns_add(table, query);
	for (size_t column = 0; column < metrics.columns.len; column++) {
		if (!is_derived(&metrics, column))
			continue;
		VEC_PUSH(&table->owned, measure_title(&metrics.columns.at[column]));
		table_add_column(table, VEC_LAST(&table->owned), CELL_REAL, USE_IF_FILLED);
	}
	weight_columns_add(table, profile, query, rows);
	detail_columns_add(table, profile, query);
	for (size_t row = 0; row < rows->len; row++) {
		table->total += rows->at[row].self.weight;
		list_cells_add(table, profile, query, rows->at[row].subject);
		if (metrics.columns.len)
			derived_cells_add(table, &metrics, rows, row);
		weight_cells_add(table, profile, rows, row);
		detail_cells_add(table, profile, query, rows->at[row].subject);
	}
}

static struct err *print(const struct report_request *request)
{
	const struct profile *profile = request->profile;
	struct query query = *request->query;
	uint32_t first = 1;
	while (first < metric_of_tasks(profile) && metric_is_wait(profile, first))
		first++;
	if (first == metric_of_tasks(profile))
		return err_new(ERR_FAILED,
			       "%s holds no samples of events; take some with 'sonde collect runsa "
			       "-knob event-config=EVENT,...', or see 'sonde report hotspots'",
			       request->result->dir);
	query.metric = query.metric || request->names_metric ? query.metric : first;
	query.breadth = WEIGH_ALL;
	SCOPED(table_deinit) struct table table = { 0 };
	SCOPED_NODES struct nodes rows = { 0 };
	query_list(profile, &query, &rows);
	report_note_misses(request, rows.len);
	table_fill(&table, profile, &query, &rows);
	return report_print(request, &table);
}

const struct report report_hw_events = { "hw-events", "the count of each sampled event by function",
					 print };
