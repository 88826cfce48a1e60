#include "host/report/report.h"

#include "host/base/nearest.h"

const struct report *const reports[] = { &report_summary,  &report_hotspots,
					 &report_top_down, &report_callstacks,
					 &report_gprof_cc, &report_hw_events,
					 &report_timeline, &report_imbalance,
					 &report_mpi,	   NULL };

struct err *report_find(const struct report *const *list, const char *what, const char *name,
			const struct report **report)
{
	SCOPED(str_vec_deinit) struct str_vec names = { 0 };
	for (; *list; list++) {
		*report = *list;
		if (str_eq((*list)->name, name))
			return NULL;
		str_vec_add(&names, (*list)->name);
	}
	return nearest_error(what, name, &names);
}

struct err *report_print(const struct report_request *request, struct table *table)
{
	TRY(table_arrange(table, &request->arrangement, request->limit));
	table_print(table, &request->output);
	return NULL;
}
