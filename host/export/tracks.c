#include "host/export/tracks.h"

#include "host/profile/scan.h"

static int step_compare(const void *a, const void *b)
{
	return ORDER(((const struct step *)a)->time_us, ((const struct step *)b)->time_us);
}

static int track_compare(const void *left, const void *right)
{
	const struct track *a = left;
	const struct track *b = right;
	return a->weight != b->weight ? ORDER(b->weight, a->weight) : ORDER(a->thread, b->thread);
}

static bool is_in_order(const struct track *track)
{
	for (size_t i = 1; i < track->steps.len; i++)
		if (track->steps.at[i].time_us < track->steps.at[i - 1].time_us)
			return false;
	return true;
}

void tracks_init(struct tracks *tracks, const struct profile *profile, const struct query *query,
		 enum breadth breadth)
{
	struct query plain = query_regrouped(query, GROUPING_COUNT, GROUPING_COUNT);
	plain.samples_only = true;
	plain.breadth = breadth;
	*tracks = (struct tracks){ 0 };
	query_tree(profile, &plain, &tracks->tree);
	SCOPED_FREE size_t *numbers = mem_zalloc(profile->table->n_thread_pid, sizeof(*numbers));
	SCOPED_SCAN struct scan scan;
	scan_init(&scan, profile, &plain);
	for (const struct entry *entry; (entry = scan_next(&scan));) {
		uint32_t thread = profile->table->thread_track[entry->subject.thread];
		if (!numbers[thread])
			numbers[thread] = 1 + VEC_PUSH(&tracks->list, { thread });
		struct track *track = &tracks->list.at[numbers[thread] - 1];
		track->weight += entry->metric == query->metric ? entry->weight : 0;
		VEC_PUSH(&track->steps,
			 { entry->time_us, entry->weight, tracks->tree.of_stack[entry->stack],
			   entry->metric, entry->subject.task, entry->subject.thread,
			   entry->is_estimated });
	}
	for (size_t i = 0; i < tracks->list.len; i++)
		if (!is_in_order(&tracks->list.at[i]))
			VEC_SORT(&tracks->list.at[i].steps, step_compare);
	VEC_SORT(&tracks->list, track_compare);
}

void tracks_add_queues(struct tracks *tracks, const struct profile *profile,
		       const struct query *query)
{
	if (!profile->table->n_task_name)
		return;
	struct query of_tasks = *query;
	of_tasks.metric = metric_of_tasks(profile);
	of_tasks.breadth = WEIGH_METRIC;
	SCOPED(map_deinit) struct map numbers = { 0 };
	SCOPED_SCAN struct scan scan;
	scan_init(&scan, profile, &of_tasks);
	for (const struct entry *entry; (entry = scan_next(&scan));) {
		struct subject subject = entry->subject;
		struct map_slot *slot =
			map_claim(&numbers, grouping_key(profile, GROUP_QUEUE, subject), 0);
		if (!slot->value)
			slot->value = 1 + VEC_PUSH(&tracks->list, { subject.thread, subject.task });
		VEC_PUSH(&tracks->list.at[slot->value - 1].steps,
			 { entry->time_us, entry->weight, 0, entry->metric, subject.task });
	}
}

void tracks_deinit(struct tracks *tracks)
{
	for (size_t i = 0; i < tracks->list.len; i++)
		VEC_FREE(&tracks->list.at[i].steps);
	VEC_FREE(&tracks->list);
	nodes_deinit(&tracks->tree);
}
