#include "host/profile/query.h"

#include "host/profile/matching.h"

#define RANGE_MAX_SECONDS 1e9

void query_deinit(struct query *query)
{
	VEC_EACH(filter, &query->filters)
		free(filter->value);
	VEC_FREE(&query->filters);
	VEC_FREE(&query->groups);
	VEC_FREE(&query->ranges);
}

struct query query_regrouped(const struct query *query, enum grouping first, enum grouping second)
{
	struct query view = *query;
	memset(&view.groups, 0, sizeof(view.groups));
	if (first == GROUPING_COUNT)
		return view;
	VEC_PUSH(&view.groups, first);
	if (second != GROUPING_COUNT)
		VEC_PUSH(&view.groups, second);
	for (size_t i = 0; second == GROUPING_COUNT && i < query->groups.len; i++)
		if (query->groups.at[i] != first)
			VEC_PUSH(&view.groups, query->groups.at[i]);
	return view;
}

struct query query_of_flames(const struct query *query)
{
	struct query view = query_regrouped(query, GROUPING_COUNT, GROUPING_COUNT);
	view.tasks_as_leaves = !query_groups_by(query, GROUP_TASK);
	enum grouping top = query_groups_by(query, GROUP_PROCESS) ? GROUP_PROCESS : GROUP_PROGRAM;
	for (size_t i = 0; i < query->groups.len; i++)
		if (grouping_is_of_stream(query->groups.at[i]))
			VEC_PUSH(&view.groups, query->groups.at[i]);
	VEC_PUSH(&view.groups, top);
	for (size_t i = 0; i < query->groups.len; i++)
		if (!query_groups_by(&view, query->groups.at[i]))
			VEC_PUSH(&view.groups, query->groups.at[i]);
	return view;
}

enum grouping query_frame_grouping(const struct query *query)
{
	for (size_t i = 0; i < query->groups.len; i++)
		if (grouping_is_of_frame(query->groups.at[i]))
			return query->groups.at[i];
	return GROUP_FUNCTION;
}

bool query_filters_by(const struct query *query, enum grouping grouping)
{
	for (size_t i = 0; i < query->filters.len; i++)
		if (query->filters.at[i].column == grouping)
			return true;
	return false;
}

bool query_groups_by(const struct query *query, enum grouping grouping)
{
	VEC_EACH(group, &query->groups)
		if (*group == grouping)
			return true;
	return false;
}

bool query_groups_only_frames(const struct query *query)
{
	for (size_t i = 0; i < query->groups.len; i++)
		if (!grouping_is_of_frame(query->groups.at[i]))
			return false;
	return true;
}

bool query_asks_for(const struct query *query, enum grouping grouping)
{
	return query_groups_by(query, grouping) || query_filters_by(query, grouping);
}

bool query_is_of_tasks(const struct query *query)
{
	for (enum grouping grouping = GROUP_TASK; grouping < GROUPING_COUNT; grouping++)
		if (query_asks_for(query, grouping))
			return true;
	return false;
}

struct err *query_add_groups(struct query *query, const char *list)
{
	SCOPED(str_vec_deinit) struct str_vec names = { 0 };
	str_vec_split(&names, list, ",");
	if (!names.len)
		return err_new(
			ERR_USAGE,
			"-group-by names no column; write one like 'module' or 'thread,function'");
	VEC_EACH(name, &names) {
		enum grouping grouping;
		TRY(grouping_find(*name + strspn(*name, " "), &grouping));
		if (!query_groups_by(query, grouping))
			VEC_PUSH(&query->groups, grouping);
	}
	return NULL;
}

struct err *query_add_filter(struct query *query, const char *text)
{
	const char *equals = strchr(text, '=');
	if (!equals || equals == text || !equals[1])
		return err_new(ERR_USAGE,
			       "'%s' is no filter; write COLUMN=VALUE or COLUMN!=VALUE, like "
			       "module=libc.so.6",
			       text);
	struct filter filter = { .negated = equals[-1] == '!' };
	SCOPED_FREE char *column = str_from(text, (size_t)(equals - text) - filter.negated);
	TRY(grouping_find(column, &filter.column));
	if (filter.column == GROUP_RANK && !is_rank_list(equals + 1))
		return err_new(ERR_USAGE,
			       "'%s' names no ranks; write numbers and ranges, like rank=0,8-15",
			       text);
	filter.value = str_dup(equals + 1);
	VEC_PUSH(&query->filters, filter);
	return NULL;
}

static bool seconds_parse(const char *text, const char *end, uint64_t *ns)
{
	char *stop;
	if (text == end)
		return true;
	double seconds = strtod(text, &stop);
	if (stop != end || !(seconds >= 0 && seconds <= RANGE_MAX_SECONDS))
		return false;
	*ns = (uint64_t)(seconds * 1e9 + 0.5);
	return true;
}

static int range_compare(const void *a, const void *b)
{
	return ORDER(((const struct time_range *)a)->begin_ns,
		     ((const struct time_range *)b)->begin_ns);
}

struct err *query_add_range(struct query *query, const char *text)
{
	const char *colon = strchr(text, ':');
	struct time_range range = { 0, UINT64_MAX };
	if (!colon || !seconds_parse(text, colon, &range.begin_ns) ||
	    !seconds_parse(colon + 1, colon + strlen(colon), &range.end_ns) ||
	    range.begin_ns >= range.end_ns)
		return err_new(ERR_USAGE,
			       "'%s' is no range of time; write BEGIN:END in seconds since the "
			       "start, the earlier first, like 0.5:2, :2 or 0.5:",
			       text);
	VEC_PUSH(&query->ranges, range);
	VEC_SORT(&query->ranges, range_compare);
	struct time_range *last = query->ranges.at;
	for (size_t i = 1; i < query->ranges.len; i++) {
		if (query->ranges.at[i].begin_ns > last->end_ns)
			*++last = query->ranges.at[i];
		last->end_ns = MAX(last->end_ns, query->ranges.at[i].end_ns);
	}
	query->ranges.len = (size_t)(last - query->ranges.at) + 1;
	return NULL;
}

struct err *query_choose_metric(struct query *query, const struct profile *profile,
				const char *name)
{
	const Pb__Profile *in = profile->table;
	if (name)
		return metric_find(profile, name, &query->metric);
	query->metric = in->n_event_name && !in->n_sample_stack ? 1 : METRIC_CPU;
	if (in->n_task_name && query_is_of_tasks(query))
		query->metric = metric_of_tasks(profile);
	if (!query_asks_for(query, GROUP_OBJECT))
		return NULL;
	uint32_t first = UINT32_MAX;
	for (size_t i = 0; i < in->n_hit_event; i++)
		if (in->hit_object[i])
			first = MIN(first, in->hit_event[i]);
	query->metric = first == UINT32_MAX ? query->metric : 1 + first;
	return NULL;
}

bool query_weighs(const struct query *query, const struct profile *profile, uint32_t metric)
{
	return metric == query->metric || query->breadth == WEIGH_ALL ||
	       (query->breadth == WEIGH_TIMES && !query_is_of_tasks(query) &&
		(metric == METRIC_CPU || metric_is_wait(profile, metric)));
}
