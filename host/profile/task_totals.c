#include "host/profile/task_totals.h"

#include "host/profile/row_index.h"
#include "host/profile/scan.h"

const char *task_kind_name(enum task_kind kind)
{
	static const char *const names[] = {
		[TASK_KERNEL] = "kernel",
		[TASK_TO_DEVICE] = "to device",
		[TASK_FROM_DEVICE] = "from device",
		[TASK_ON_DEVICE] = "on device",
		[TASK_FILL] = "fill",
		[TASK_MAP] = "map",
		[TASK_UNMAP] = "unmap",
		[TASK_MIGRATE] = "migrate",
		[TASK_HOST_COPY] = "on host",
	};
	return kind < ARRAY_LEN(names) ? names[kind] : "other";
}

static void trait_join(uint32_t *trait, uint32_t value, bool is_first)
{
	*trait = is_first || *trait == value ? value : TASKS_DIFFER;
}

static void instance_add(struct task_total *total, const Pb__Profile *in, size_t task)
{
	bool is_first = !total->count++;
	uint64_t start_ns = in->task_start_ns[task];
	uint64_t ns = task_length_ns(in, task);
	total->bytes += in->task_bytes[task];
	total->failed += in->task_state[task] == TASK_FAILED;
	trait_join(&total->kind, in->task_kind[task], is_first);
	trait_join(&total->device, in->device_name[in->task_device[task]], is_first);
	trait_join(&total->sizes, in->task_sizes[task], is_first);
	if (!task_is_timed(in, task)) {
		total->untimed++;
		return;
	}
	total->whole_ns += ns;
	total->shortest_ns = total->count == total->untimed + 1 ? ns : MIN(total->shortest_ns, ns);
	total->longest_ns = MAX(total->longest_ns, ns);
	total->queued_ns += start_ns - MIN(start_ns, in->task_queued_ns[task]);
	total->moved_bytes += in->task_bytes[task];
	total->moving_ns += in->task_bytes[task] ? ns : 0;
}

static int time_compare(const void *left, const void *right)
{
	const struct task_total *a = left;
	const struct task_total *b = right;
	return a->ns != b->ns ? ORDER(b->ns, a->ns) : ORDER(a->subject.task, b->subject.task);
}

void task_totals_find(struct task_totals *totals, const struct profile *profile,
		      const struct query *query)
{
	*totals = (struct task_totals){ 0 };
	if (!profile->table->n_task_name)
		return;
	struct query view = query_regrouped(
		query, query->groups.len ? query->groups.at[0] : GROUP_TASK, GROUPING_COUNT);
	view.metric = metric_of_tasks(profile);
	view.breadth = WEIGH_METRIC;
	SCOPED(map_deinit) struct map numbers = { 0 };
	SCOPED_SCAN struct scan scan;
	scan_init(&scan, profile, &view);
	uint32_t previous = 0;
	for (const struct entry *entry; (entry = scan_next(&scan));) {
		struct row_key key = row_key_of(profile, &view, entry->subject);
		struct map_slot *slot = map_claim(&numbers, key.first, key.second);
		if (!slot->value)
			slot->value = 1 + VEC_PUSH(totals, { entry->subject });
		struct task_total *total = &totals->at[slot->value - 1];
		total->ns += entry->weight;
		if (entry->subject.task != previous)
			instance_add(total, profile->table, entry->subject.task - 1);
		previous = entry->subject.task;
	}
	VEC_FREE(&view.groups);
	VEC_SORT(totals, time_compare);
}
