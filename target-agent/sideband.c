#include "target-agent/sideband.h"

#include "target-agent/file_identify.h"
#include "target-agent/perf_clock.h"

void sideband_init(struct sideband *sideband, struct ring_vec *rings, struct files *files,
		   struct jit_files *jit, struct family *family, size_t workers)
{
	*sideband = (struct sideband){
		.rings = rings, .files = files, .jit = jit, .family = family, .tasks = 1
	};
	sideband->resolver = resolver_create(files);
	pthread_mutex_init(&sideband->lock, NULL);
	while (workers--)
		VEC_PUSH(&sideband->queues, { 0 });
}

void task_events_deinit(struct sideband *sideband, struct task_event_vec *events)
{
	VEC_EACH(event, events)
		resolver_drop(sideband->resolver, event->resolution);
	VEC_FREE(events);
}

void sideband_deinit(struct sideband *sideband)
{
	VEC_EACH(queue, &sideband->queues)
		task_events_deinit(sideband, queue);
	resolver_destroy(sideband->resolver);
	snapshot_deinit(&sideband->snapshot);
	VEC_FREE(&sideband->queues);
	VEC_FREE(&sideband->goals);
	buf_deinit(&sideband->scratch);
	pthread_mutex_destroy(&sideband->lock);
}

void sideband_start(struct sideband *sideband)
{
	MAP_EACH(slot, &sideband->snapshot.processes) {
		const struct snapshot_process *process = slot->pointer;
		struct perf_task_record record = { TASK_MAP, .pid = (uint32_t)slot->key_a,
						   .tid = (uint32_t)slot->key_a };
		for (size_t i = 0;
		     sideband->family->root && process->is_first && i < process->code->len; i++) {
			record.mapping = process->code->at[i];
			resolver_ask(sideband->resolver, &record, NULL, 0);
		}
	}
	resolver_tend(sideband->resolver);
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
	if (record.change == TASK_EXIT
		    ? record.pid != sideband->family->root
		    : record.change == TASK_EXEC ||
			      (record.change == TASK_FORK && record.pid == record.tid))
		resolver_ask(sideband->resolver, &record, NULL, 0);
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
		record.mapping.executable = true;
		if (!mapping_holds_code(&record.mapping))
			return;
		event.range = mapping_anonymous_range(&record.mapping);
		if (!mapping_is_anonymous(&record.mapping))
			event.resolution = resolver_ask(sideband->resolver, &record, NULL,
							sideband->queues.len);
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
	resolver_tend(sideband->resolver);
}
