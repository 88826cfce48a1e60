#include "target-agent/resolver.h"

#include "target-agent/file_identify.h"
#include "target-agent/threads.h"

// Rings hold at least 25 ms. Nothing can stand in for a copy, but few are asked about.
#define PATIENCE_NS (10 * NS_PER_MS)
#define COPY_PATIENCE_NS (250 * NS_PER_MS)
#define STUCK_NS (200 * NS_PER_MS) // after which another thread takes over
#define THREADS_MAX 4
#define QUEUED_MAX 65536

struct resolution {
	struct resolution *next;
	size_t references;
	struct perf_task_record record; // with a path of its own
	struct code_range copy;
	uint64_t deadline_ns;
	bool is_done, is_stand_in;
	struct code_range range;
};

struct resolver {
	pthread_mutex_t lock;
	pthread_cond_t asked, answered;
	struct files *files;
	struct resolution *first, *last;
	size_t queued, threads, busy;
	uint64_t taken_ns; // when a thread last began a job
	bool is_closed;
};

struct resolver *resolver_create(struct files *files)
{
	pthread_condattr_t monotonic;
	struct resolver *resolver = MEM_NEW(struct resolver);
	resolver->files = files;
	pthread_mutex_init(&resolver->lock, NULL);
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&resolver->asked, &monotonic);
	pthread_cond_init(&resolver->answered, &monotonic);
	pthread_condattr_destroy(&monotonic);
	return resolver;
}

static void unreference(struct resolution *resolution)
{
	if (--resolution->references)
		return;
	free((char *)resolution->record.mapping.path);
	free(resolution);
}

static struct resolution *job_take(struct resolver *resolver)
{
	struct resolution *job = resolver->first;
	resolver->first = job->next;
	resolver->queued--;
	return job;
}

static bool answer_await(struct resolver *resolver, uint64_t deadline_ns)
{
	struct timespec deadline = { (time_t)(deadline_ns / NS_PER_S),
				     (long)(deadline_ns % NS_PER_S) };
	return pthread_cond_timedwait(&resolver->answered, &resolver->lock, &deadline) == 0;
}

void resolver_destroy(struct resolver *resolver)
{
	pthread_mutex_lock(&resolver->lock);
	resolver->is_closed = true;
	while (resolver->first)
		unreference(job_take(resolver));
	pthread_cond_broadcast(&resolver->asked);
	for (uint64_t deadline_ns = clock_now_ns() + STUCK_NS;
	     resolver->threads && (answer_await(resolver, deadline_ns) || !resolver->busy);)
		deadline_ns = resolver->busy ? deadline_ns : clock_now_ns() + STUCK_NS;
	bool is_stuck = resolver->files->has_intruder = resolver->threads;
	pthread_mutex_unlock(&resolver->lock);
	if (!is_stuck)
		free(resolver);
}

// With the lock, which it gives up meanwhile.
static void job_run(struct resolver *resolver)
{
	struct files *files = resolver->files;
	struct resolution *job = job_take(resolver);
	const struct perf_task_record *record = &job->record;
	struct code_range range = { 0 };
	// So a storm of mappings that come and go cannot leave it far behind.
	if (job->is_stand_in && !files_describe(files, job->range.id, &(Pb__File){ 0 })) {
		unreference(job);
		return;
	}
	resolver->busy++;
	resolver->taken_ns = clock_now_ns();
	pthread_mutex_unlock(&resolver->lock);
	if (record->change != TASK_MAP)
		file_holds_follow(&files->holds, record);
	else if (job->copy.end)
		range = file_identify_moved(files, record->pid, record->tid, &record->mapping,
					    job->copy);
	else
		range = file_identify(files, record->pid, record->tid, &record->mapping);
	pthread_mutex_lock(&resolver->lock);
	if (job->is_stand_in)
		files_settle_stand_in(files, job->range.id, range.id,
				      range.offset - job->range.offset);
	else
		job->range = range;
	job->is_done = true;
	resolver->busy--;
	if (job->references > 1)
		pthread_cond_broadcast(&resolver->answered);
	unreference(job);
}

// One works at a time, to keep the order, unless that one is stuck.
static bool may_begin(const struct resolver *resolver)
{
	return resolver->first &&
	       (!resolver->busy || clock_now_ns() - resolver->taken_ns > STUCK_NS);
}

static void *thread_run(void *argument)
{
	struct resolver *resolver = argument;
	thread_favor();
	pthread_mutex_lock(&resolver->lock);
	while (!resolver->is_closed) {
		if (may_begin(resolver))
			job_run(resolver);
		else
			pthread_cond_wait(&resolver->asked, &resolver->lock);
	}
	resolver->threads--;
	pthread_cond_broadcast(&resolver->answered);
	pthread_mutex_unlock(&resolver->lock);
	return NULL;
}

static void thread_summon(struct resolver *resolver)
{
	pthread_t thread;
	if (!may_begin(resolver))
		return;
	if (resolver->threads == resolver->busy && resolver->threads < THREADS_MAX &&
	    thread_start(&thread, thread_run, resolver) == 0) {
		pthread_detach(thread);
		resolver->threads++;
	}
	pthread_cond_signal(&resolver->asked);
}

void resolver_tend(struct resolver *resolver)
{
	pthread_mutex_lock(&resolver->lock);
	thread_summon(resolver);
	while (resolver->first && !resolver->threads) // none can be had
		job_run(resolver);
	pthread_mutex_unlock(&resolver->lock);
}

struct resolution *resolver_ask(struct resolver *resolver, const struct perf_task_record *record,
				const struct code_range *copy, size_t takers)
{
	struct resolution *job = MEM_NEW(struct resolution);
	*job = (struct resolution){ .references = takers + 1,
				    .record = *record,
				    .deadline_ns = clock_now_ns() +
						   (copy ? COPY_PATIENCE_NS : PATIENCE_NS) };
	if (copy)
		job->copy = *copy;
	job->record.mapping.path =
		record->change == TASK_MAP ? str_dup(record->mapping.path) : NULL;
	pthread_mutex_lock(&resolver->lock);
	if (resolver->queued < QUEUED_MAX) {
		*(resolver->first ? &resolver->last->next : &resolver->first) = job;
		resolver->last = job;
		resolver->queued++;
	} else {
		unreference(job);
	}
	pthread_mutex_unlock(&resolver->lock);
	return takers ? job : NULL;
}

const struct mapping *resolution_mapping(const struct resolution *resolution)
{
	return &resolution->record.mapping;
}

struct code_range resolver_await(struct resolver *resolver, struct resolution *resolution,
				 uint32_t space, bool *is_stand_in)
{
	const struct mapping *mapping = &resolution->record.mapping;
	pthread_mutex_lock(&resolver->lock);
	while (!resolution->is_done && !resolution->is_stand_in &&
	       answer_await(resolver, resolution->deadline_ns))
		;
	if (!resolution->is_done && !resolution->is_stand_in && !resolution->copy.end) {
		struct file_view view = files_add_stand_in(resolver->files, mapping->path, space);
		resolution->is_stand_in = true;
		resolution->range =
			(struct code_range){ mapping->start, mapping->end, mapping->offset,
					     REGION(FILE),   view.id,	   view.path };
	}
	struct code_range range = resolution->range;
	*is_stand_in = resolution->is_stand_in;
	pthread_mutex_unlock(&resolver->lock);
	return range;
}

uint32_t resolver_peek(struct resolver *resolver, const struct resolution *resolution)
{
	pthread_mutex_lock(&resolver->lock);
	uint32_t id = resolution->range.id;
	pthread_mutex_unlock(&resolver->lock);
	return id;
}

void resolver_drop(struct resolver *resolver, struct resolution *resolution)
{
	if (!resolution)
		return;
	pthread_mutex_lock(&resolver->lock);
	unreference(resolution);
	pthread_mutex_unlock(&resolver->lock);
}
