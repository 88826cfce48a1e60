#include "target-agent/sideband.h"

void sideband_init(struct sideband *sideband, struct ring_vec *rings, struct files *files,
		   struct jit_files *jit, size_t workers)
{
	*sideband = (struct sideband){ .rings = rings, .files = files, .jit = jit, .tasks = 1 };
	pthread_mutex_init(&sideband->lock, NULL);
	while (workers--)
		VEC_PUSH(&sideband->queues, { 0 });
}

void sideband_deinit(struct sideband *sideband)
{
	VEC_EACH(queue, &sideband->queues)
		VEC_FREE(queue);
	VEC_FREE(&sideband->queues);
	buf_deinit(&sideband->scratch);
	pthread_mutex_destroy(&sideband->lock);
}

struct code_range sideband_resolve(struct sideband *sideband, uint32_t pid, uint32_t tid,
				   const struct mapping *mapping)
{
	struct code_range range = files_resolve(sideband->files, tid, mapping);
	if (range.kind == REGION(ANONYMOUS)) {
		range.id = pid;
		jit_files_notice(sideband->jit, pid, mapping);
	}
	return range;
}

static void record_take(struct sideband *sideband, struct cursor bytes)
{
	struct perf_task_record record;
	if (!perf_task_record_parse(bytes, &record)) {
		__atomic_add_fetch(&sideband->lost, perf_lost_parse(bytes), __ATOMIC_RELAXED);
		return;
	}
	struct task_event event = {
		.change = record.change,
		.time_ns = record.time_ns,
		.order = sideband->order++,
		.pid = record.pid,
		.tid = record.tid,
		.parent_pid = record.parent_pid,
		.parent_tid = record.parent_tid,
	};
	if (record.name)
		snprintf(event.name, sizeof(event.name), "%s", record.name);
	if (record.change == TASK_FORK)
		__atomic_add_fetch(&sideband->tasks, 1, __ATOMIC_RELAXED);
	if (record.change == TASK_MAP) {
		// An executable stack would make every pointer into it look like code.
		if (str_starts(record.mapping.path, "[stack"))
			return;
		event.range = sideband_resolve(sideband, record.pid, record.tid, &record.mapping);
	}
	VEC_EACH(queue, &sideband->queues)
		VEC_PUSH(queue, event);
}

void sideband_collect(struct sideband *sideband, size_t worker, struct task_event_vec *out)
{
	pthread_mutex_lock(&sideband->lock);
	VEC_EACH(ring, sideband->rings)
		for (ring_refresh(ring); ring->tail != ring->head; ring_advance(ring))
			record_take(sideband, ring_record(ring, &sideband->scratch));
	struct task_event_vec *queue = &sideband->queues.at[worker];
	VEC_EACH(event, queue)
		VEC_PUSH(out, *event);
	queue->len = 0;
	pthread_mutex_unlock(&sideband->lock);
}
