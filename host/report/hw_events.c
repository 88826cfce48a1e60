// Every sampled event, by function.
#include "host/report/list.h"

static struct err *print(const struct report_request *request)
{
	const struct profile *profile = request->profile;
	struct query query = *request->query;
	uint32_t first = 1;
	while (first < metric_count(profile) && metric_is_wait(profile, first))
		first++;
	if (first == metric_count(profile))
		return err_new(ERR_FAILED,
			       "%s holds no samples of events; take some with 'sonde collect runsa "
			       "-knob event-config=EVENT,...', or see 'sonde report hotspots'",
			       request->result->dir);
	query.metric = query.metric || request->names_metric ? query.metric : first;
	query.breadth = WEIGH_ALL;
	SCOPED(table_deinit) struct table table = { 0 };
	SCOPED_NODES struct nodes rows = { 0 };
	query_list(profile, &query, &rows);
	report_note_empty(request, rows.len);
	list_columns_add(&table, &query);
	weight_columns_add(&table, profile, &query, &rows);
	detail_columns_add(&table, &query);
	for (size_t row = 0; row < rows.len; row++) {
		table.total += rows.at[row].self.weight;
		list_cells_add(&table, profile, &query, rows.at[row].subject);
		weight_cells_add(&table, profile, &rows, row);
		detail_cells_add(&table, profile, &query, rows.at[row].subject);
	}
	return report_print(request, &table);
}

const struct report report_hw_events = { "hw-events", "the count of each sampled event by function",
					 print };
