#include "host/report/annotate.h"

#include "host/base/nearest.h"
#include "host/profile/name_notes.h"

static struct err *unsampled_error(const struct report_request *request)
{
	const struct query *query = request->query;
	if (query->filters.len > 1 || query->ranges.len)
		return err_new(ERR_FAILED,
			       "no sample in %s itself passes -filter and -time-filter; widen "
			       "them, or leave them out",
			       request->function);
	return err_new(ERR_FAILED,
		       "no sample landed in %s itself; 'sonde report top-down' shows what it "
		       "calls, and %s",
		       request->function,
		       query->no_inlines ? "-inline-mode on counts its inlined copies"
					 : "-inline-mode off counts inlined code as its own");
}

static struct err *absence_error(const struct report_request *request)
{
	const struct profile *profile = request->profile;
	const Pb__Profile *in = profile->table;
	SCOPED(str_vec_deinit) struct str_vec names = { 0 };
	for (size_t function = 1; function < in->n_function_name; function++) {
		const char *name = profile_text(profile, in->function_name[function]);
		if (str_eq(name, request->function) || name_answers_to(name, request->function) ||
		    str_eq(profile_text(profile, in->function_full[function]), request->function))
			return unsampled_error(request);
		str_vec_add(&names, name);
	}
	const char *nearest = nearest_name(request->function, &names);
	if (nearest)
		return err_new(ERR_FAILED, "the result has no function '%s'; did you mean '%s'?",
			       request->function, nearest);
	return err_new(ERR_FAILED,
		       "the result has no function '%s'; 'sonde report hotspots' lists them",
		       request->function);
}

struct err *annotate_rows(const struct report_request *request, enum grouping grouping,
			  struct nodes *rows, struct table *table)
{
	struct query query = query_regrouped(request->query, GROUP_FUNCTION, grouping);
	query.breadth = WEIGH_TIMES;
	query_list(request->profile, &query, rows);
	VEC_FREE(&query.groups);
	VEC_EACH(row, rows)
		table->total += row->self.weight;
	if (rows->len)
		return NULL;
	nodes_deinit(rows);
	return absence_error(request);
}
