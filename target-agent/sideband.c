#include "target-agent/sideband.h"

#include "target-agent/perf_clock.h"

void sideband_init(struct sideband *sideband, struct ring_vec *rings, struct files *files,
		   struct jit_files *jit, struct family *family, size_t workers)
{
	*sideband = (struct sideband){
		.rings = rings, .files = files, .jit = jit, .family = family, .tasks = 1
	};
	pthread_mutex_init(&sideband->lock, NULL);
	while (workers--)
		VEC_PUSH(&sideband->queues, { 0 });
}

void sideband_deinit(struct sideband *sideband)
{
	VEC_EACH(queue, &sideband->queues)
		VEC_FREE(queue);
	VEC_FREE(&sideband->queues);
	VEC_FREE(&sideband->goals);
	buf_deinit(&sideband->scratch);
	pthread_mutex_destroy(&sideband->lock);
}

struct code_range sideband_resolve(struct sideband *sideband, uint32_t pid, uint32_t tid,
				   const struct mapping *mapping)
{
	struct code_range range = files_resolve(sideband->files, pid, tid, mapping);
	if (range.kind == REGION(ANONYMOUS)) {
		range.id = pid;
		jit_files_notice(sideband->jit, pid, mapping);
	}
	return range;
}

void sideband_doubt(struct sideband *sideband)
{
	__atomic_add_fetch(&sideband->doubts, 1, __ATOMIC_RELAXED);
}

void sideband_forget(struct sideband *sideband, uint32_t tid)
{
	pthread_mutex_lock(&sideband->lock);
	struct task_event event = { TASK_EXIT, perf_clock_now_ns(), sideband->order++, .tid = tid };
	VEC_EACH(queue, &sideband->queues)
		VEC_PUSH(queue, event);
	pthread_mutex_unlock(&sideband->lock);
}

static void record_take(struct sideband *sideband, struct cursor bytes, uint32_t cpu)
{
	struct perf_task_record record;
	if (!perf_task_record_parse(bytes, &record)) {
		__atomic_add_fetch(&sideband->lost, perf_lost_parse(bytes), __ATOMIC_RELAXED);
		if (perf_lost_parse(bytes))
			sideband_doubt(sideband);
		return;
	}
	bool is_ours = family_follow(sideband->family, &record);
	__atomic_store_n(&sideband->strangers, is_ours ? 0 : sideband->strangers + 1,
			 __ATOMIC_RELAXED);
	if (!is_ours)
		return;
	// When the root ends, so does the collection, and its files are fetched from where they
	// are.
	if (record.change != TASK_EXIT || record.pid != sideband->family->root)
		file_holds_follow(&sideband->files->holds, &record);
	struct task_event event = {
		.change = record.change,
		.time_ns = record.time_ns,
		.order = sideband->order++,
		.pid = record.pid,
		.tid = record.tid,
		.parent_pid = record.parent_pid,
		.parent_tid = record.parent_tid,
		.cpu = cpu,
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

// The ring with the oldest record; NULL once every ring has reached its goal.
static struct ring *ring_oldest(struct sideband *sideband)
{
	struct ring *oldest = NULL;
	bool behind = false;
	for (size_t i = 0; i < sideband->rings->len; i++) {
		struct ring *ring = &sideband->rings->at[i];
		behind |= ring->tail < sideband->goals.at[i];
		if (ring->tail != ring->head &&
		    (!oldest || ring_record_time(ring) < ring_record_time(oldest)))
			oldest = ring;
	}
	return behind ? oldest : NULL;
}

// A child's records count only if its fork, maybe on another CPU, was read first. Whatever led to a
// record that the first look finds is there by the second look.
static void rings_drain(struct sideband *sideband)
{
	sideband->goals.len = 0;
	VEC_EACH(ring, sideband->rings) {
		ring_refresh(ring);
		VEC_PUSH(&sideband->goals, ring->head);
	}
	VEC_EACH(ring, sideband->rings)
		ring_refresh(ring);
	for (struct ring *ring; (ring = ring_oldest(sideband)); ring_advance(ring))
		record_take(sideband, ring_record(ring, &sideband->scratch), ring->cpu);
}

void sideband_collect(struct sideband *sideband, size_t worker, struct task_event_vec *out)
{
	pthread_mutex_lock(&sideband->lock);
	rings_drain(sideband);
	struct task_event_vec *queue = &sideband->queues.at[worker];
	VEC_EACH(event, queue)
		VEC_PUSH(out, *event);
	queue->len = 0;
	pthread_mutex_unlock(&sideband->lock);
}
