#include "host/report/device_lanes.h"

#include "host/profile/row_index.h"
#include "host/report/put.h"

static int lane_compare(const void *left, const void *right, void *index)
{
	const struct device_lane *a = left;
	const struct device_lane *b = right;
	int order = ORDER(row_index_find(index, device_lane_subject(a)),
			  row_index_find(index, device_lane_subject(b)));
	order = order ? order : ORDER(a->grouping == GROUP_TASK, b->grouping == GROUP_TASK);
	return order ? order : ORDER(a->lane, b->lane);
}

static struct query slices_make(struct slices *slices, const struct report_request *request,
				enum grouping second, size_t lanes_max, size_t count_max)
{
	struct query query = query_regrouped(request->query, GROUP_QUEUE, second);
	query.metric = metric_of_tasks(request->profile);
	query.breadth = WEIGH_METRIC;
	slices_init(slices, request->profile, &query, lanes_max);
	slices_fill(slices, request->profile, &query, count_max);
	return query;
}

void device_lanes_find(struct device_lanes *lanes, const struct report_request *request,
		       size_t lanes_max, size_t count_max)
{
	const struct profile *profile = request->profile;
	if (!profile->table->n_task_name || request->query->metric == metric_of_tasks(profile))
		return;
	struct query by_queue =
		slices_make(&lanes->queues, request, GROUP_DEVICE, lanes_max, count_max);
	struct query by_task =
		slices_make(&lanes->tasks, request, GROUP_TASK, lanes_max, count_max);
	struct row_index queues;
	row_index_init(&queues, profile, &by_queue, &lanes->queues.rows, lanes->queues.lanes);
	for (size_t lane = 0; lane < lanes->queues.lanes; lane++)
		VEC_PUSH(&lanes->list, { &lanes->queues, lane, GROUP_QUEUE });
	for (size_t lane = 0; lane < lanes->tasks.lanes; lane++)
		if (row_index_find(&queues, lanes->tasks.rows.at[lane].subject) != SIZE_MAX)
			VEC_PUSH(&lanes->list, { &lanes->tasks, lane, GROUP_TASK });
	if (lanes->list.len)
		qsort_r(lanes->list.at, lanes->list.len, sizeof(*lanes->list.at), lane_compare,
			&queues);
	size_t all = lanes->queues.rows.len + lanes->tasks.rows.len;
	if (!request->limit && lanes->list.len < all)
		console_note(
			request->console,
			"these are the %zu busiest of %zu tracks of devices; -limit shows more",
			lanes->list.len, all);
	row_index_deinit(&queues);
	VEC_FREE(&by_queue.groups);
	VEC_FREE(&by_task.groups);
}

void device_lanes_explain(const struct device_lanes *lanes, const struct profile *profile,
			  struct buf *legend)
{
	uint64_t previous = 0;
	for (size_t lane = 0; lane < lanes->queues.lanes; lane++) {
		struct subject subject = lanes->queues.rows.at[lane].subject;
		uint64_t device = grouping_key(profile, GROUP_DEVICE, subject);
		SCOPED_BUF struct buf text = { 0 };
		if (device != previous) {
			put_char(legend, '\n');
			grouping_label_alone(profile, GROUP_DEVICE, subject, &text);
		}
		buf_put_text(&text, device != previous ? ": " : ", ");
		grouping_label(profile, GROUP_QUEUE, subject, &text);
		put_safe(legend, buf_text(&text));
		previous = device;
	}
	put_char(legend, '\n');
}

void device_lanes_deinit(struct device_lanes *lanes)
{
	slices_deinit(&lanes->queues);
	slices_deinit(&lanes->tasks);
	VEC_FREE(&lanes->list);
}
