#include "host/report/annotate.h"

#include "host/base/nearest.h"

struct err *annotate_rows(const struct report_request *request, enum grouping grouping,
			  struct nodes *rows, struct table *table)
{
	const Pb__Profile *in = request->profile->table;
	struct query query = query_regrouped(request->query, GROUP_FUNCTION, grouping);
	query.breadth = WEIGH_TIMES;
	query_list(request->profile, &query, rows);
	VEC_FREE(&query.groups);
	VEC_EACH(row, rows)
		table->total += row->self.weight;
	if (rows->len)
		return NULL;
	nodes_deinit(rows);
	SCOPED(str_vec_deinit) struct str_vec names = { 0 };
	for (size_t function = 1; function < in->n_function_name; function++)
		str_vec_add(&names, profile_text(request->profile, in->function_name[function]));
	if (str_vec_has(&names, request->function))
		return err_new(ERR_FAILED,
			       "no sample landed in %s itself; 'sonde report top-down' shows what "
			       "it calls, and -inline-mode off counts inlined code as its own",
			       request->function);
	const char *nearest = nearest_name(request->function, &names);
	if (nearest)
		return err_new(ERR_FAILED, "the result has no function '%s'; did you mean '%s'?",
			       request->function, nearest);
	return err_new(ERR_FAILED,
		       "the result has no function '%s'; 'sonde report hotspots' lists them",
		       request->function);
}
