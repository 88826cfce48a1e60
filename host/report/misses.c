// Tells the user when a query finds nothing or little, or a filter names nothing.
#include "host/base/nearest.h"
#include "host/profile/few_samples.h"
#include "host/report/report.h"

static bool is_of_names(enum grouping column)
{
	return column < GROUP_RANK && column != GROUP_SOURCE_LINE && column != GROUP_ADDRESS;
}

// Whether any frame or thread of the profile has the filter's value; if not, `names` has theirs.
static bool value_is_known(const struct profile *profile, const struct filter *filter,
			   struct str_vec *names)
{
	bool of_frame = grouping_is_of_frame(filter->column);
	size_t count = of_frame ? profile->table->n_location_outer : profile->table->n_thread_pid;
	SCOPED(map_deinit) struct map met = { 0 };
	for (uint32_t i = 0; i < count; i++) {
		struct subject subject = { .location = of_frame ? i : 0,
					   .thread = of_frame ? 0 : i };
		struct buf label = { 0 };
		if (map_claim(&met, grouping_key(profile, filter->column, subject), 0)->value++)
			continue;
		if (grouping_matches(profile, filter->column, subject, filter->value))
			return true;
		if (filter->column == GROUP_THREAD)
			buf_put_text(&label, grouping_names(profile, GROUP_THREAD, subject).name);
		else
			grouping_label(profile, filter->column, subject, &label);
		VEC_PUSH(names, buf_take_text(&label));
	}
	return false;
}

// A mistyped value after != leaves nothing out, which no report would show.
static bool typo_note(const struct report_request *request, const struct filter *filter)
{
	SCOPED(str_vec_deinit) struct str_vec names = { 0 };
	if (!is_of_names(filter->column) || value_is_known(request->profile, filter, &names))
		return false;
	const char *nearest = nearest_name(filter->value, &names);
	if (nearest)
		console_note(request->console, "%s has no %s '%s'; did you mean '%s'?",
			     request->result->dir, grouping_name(filter->column), filter->value,
			     nearest);
	return nearest != NULL;
}

void report_note_misses(const struct report_request *request, size_t rows)
{
	const struct query *query = request->query;
	const Pb__Profile *in = request->profile->table;
	bool has_typo = false;
	for (size_t i = 0; i < query->filters.len; i++)
		if (!rows || query->filters.len > 1 || query->filters.at[i].negated)
			has_typo |= typo_note(request, &query->filters.at[i]) &&
				    !query->filters.at[i].negated;
	SCOPED_FREE char *few = rows ? few_samples_of_query(request->profile, query) : NULL;
	if (few)
		console_note(request->console, "%s", few);
	if (rows || has_typo)
		return;
	if (!in->n_sample_stack && !in->n_hit_event && !in->n_task_name)
		console_note(request->console,
			     "%s has no samples; 'sonde report summary' shows what it has, and "
			     "'sonde collect hotspots' takes samples",
			     request->result->dir);
	else if (query->filters.len)
		console_note(
			request->console,
			"no sample%s passes the filter; -group-by with its column lists the values",
			query->ranges.len ? " in that range of time" : "");
	else if (query->ranges.len)
		console_note(request->console,
			     "no sample lies in that range of time; the run lasted %.3f s",
			     json_get_number(request->profile->summary, "elapsed_s"));
}
