#include "target-agent/resolver.h"

#include "target-agent/threads.h"

#define PATIENCE_NS (10 * NS_PER_MS) // rings hold at least 25 ms
#define STUCK_NS (200 * NS_PER_MS)   // after which another thread takes over
#define LAST_PATIENCE_NS (3 * NS_PER_S)
#define THREADS_MAX 4
#define QUEUED_MAX 65536

struct resolution {
	struct resolution *next;
	size_t references;
	struct perf_task_record record; // it and the clues have paths of their own
	struct file_clues clues;
	uint64_t deadline_ns;
	bool is_done, is_stand_in;
	struct code_range range;
};

struct job_queue {
	struct resolution *first, *last;
};

// A thread's work. Jobs that would be stuck like it wait here, and take no other thread.
struct turn {
	bool is_taken;
	uint64_t device;
	struct job_queue jobs;
};

struct resolver {
	pthread_mutex_t lock;
	pthread_cond_t asked, answered;
	struct files *files;
	struct job_queue jobs;
	struct turn turns[THREADS_MAX];
	const struct turn *newest; // NULL once that has ended
	uint64_t newest_ns;
	size_t queued, threads, busy;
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
	ARRAY_EACH(neighbour, resolution->clues.neighbours)
		free((char *)neighbour->path);
	free(resolution);
}

static void job_put(struct job_queue *queue, struct resolution *job)
{
	job->next = NULL;
	*(queue->first ? &queue->last->next : &queue->first) = job;
	queue->last = job;
}

static struct resolution *job_take(struct job_queue *queue)
{
	struct resolution *job = queue->first;
	queue->first = job->next;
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
	while (resolver->jobs.first)
		unreference(job_take(&resolver->jobs));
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
static void job_run(struct resolver *resolver, struct resolution *job)
{
	struct files *files = resolver->files;
	const struct perf_task_record *record = &job->record;
	struct code_range range = { 0 };
	resolver->queued--;
	// So a storm of mappings that come and go cannot leave it far behind.
	if (resolver->is_closed ||
	    (job->is_stand_in && !files_describe(files, job->range.id, &(Pb__File){ 0 }))) {
		unreference(job);
		return;
	}
	pthread_mutex_unlock(&resolver->lock);
	if (record->change == TASK_MAP)
		range = file_identify(files, record->pid, record->tid, &record->mapping,
				      &job->clues);
	else
		file_holds_follow(&files->holds, record);
	pthread_mutex_lock(&resolver->lock);
	if (job->is_stand_in)
		files_settle_stand_in(files, job->range.id, range.id,
				      range.offset - range.start -
					      (job->range.offset - job->range.start));
	else
		job->range = range;
	job->is_done = true;
	if (job->references > 1)
		pthread_cond_broadcast(&resolver->answered);
	unreference(job);
}

static uint64_t device_of(const struct resolution *job)
{
	const struct mapping *neighbours = job->clues.neighbours;
	if (job->record.change != TASK_MAP)
		return 0;
	return neighbours->path ? neighbours->device : job->record.mapping.device;
}

// A job follows one that is stuck on its file system, or that has yet to name its former file.
static void turn_take(struct resolver *resolver)
{
	struct resolution *job = job_take(&resolver->jobs);
	struct code_range former = job->clues.former;
	bool is_early = !files_look_through(resolver->files, &former);
	struct turn *own = NULL;
	ARRAY_EACH(turn, resolver->turns) {
		if (!turn->is_taken) {
			own = turn;
		} else if (is_early || (turn->device && turn->device == device_of(job))) {
			job_put(&turn->jobs, job);
			return;
		}
	}
	*own = (struct turn){ .is_taken = true, .device = device_of(job) };
	resolver->newest = own;
	resolver->newest_ns = clock_now_ns();
	resolver->busy++;
	for (job_put(&own->jobs, job); own->jobs.first;)
		job_run(resolver, job_take(&own->jobs));
	resolver->busy--;
	own->is_taken = false;
	if (resolver->newest == own)
		resolver->newest = NULL;
}

// One works at a time, to keep the order, unless that one is stuck.
static bool may_begin(const struct resolver *resolver)
{
	return resolver->jobs.first && resolver->busy < THREADS_MAX &&
	       (!resolver->newest || clock_now_ns() - resolver->newest_ns > STUCK_NS);
}

static void *thread_run(void *argument)
{
	struct resolver *resolver = argument;
	thread_favor();
	pthread_mutex_lock(&resolver->lock);
	while (!resolver->is_closed) {
		if (may_begin(resolver))
			turn_take(resolver);
		else
			pthread_cond_wait(&resolver->asked, &resolver->lock);
	}
	resolver->threads--;
	bool is_last = resolver->files->has_intruder && !resolver->threads;
	pthread_cond_broadcast(&resolver->answered);
	pthread_mutex_unlock(&resolver->lock);
	if (is_last)
		free(resolver);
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
	while (!resolver->threads && may_begin(resolver)) // none can be had
		turn_take(resolver);
	pthread_mutex_unlock(&resolver->lock);
}

struct resolution *resolver_ask(struct resolver *resolver, const struct perf_task_record *record,
				const struct file_clues *clues, size_t takers)
{
	struct resolution *job = MEM_NEW(struct resolution);
	*job = (struct resolution){ .references = takers + 1,
				    .record = *record,
				    .clues = clues ? *clues : (struct file_clues){ 0 },
				    .deadline_ns = clock_now_ns() };
	struct code_range former = job->clues.former;
	if (files_look_through(resolver->files, &former))
		job->deadline_ns += PATIENCE_NS;
	job->clues.seen_ns = clock_read_ns(CLOCK_REALTIME);
	job->record.mapping.path =
		record->change == TASK_MAP ? str_dup(record->mapping.path) : NULL;
	ARRAY_EACH(neighbour, job->clues.neighbours)
		neighbour->path = neighbour->path ? str_dup(neighbour->path) : NULL;
	pthread_mutex_lock(&resolver->lock);
	if (resolver->queued < QUEUED_MAX) {
		job_put(&resolver->jobs, job);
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
	if (!resolution->is_done && !resolution->is_stand_in) {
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

void resolver_drain(struct resolver *resolver)
{
	uint64_t deadline_ns = clock_now_ns() + LAST_PATIENCE_NS;
	for (; files_are_awaited(resolver->files) && clock_now_ns() < deadline_ns;
	     clock_sleep_ms(1))
		resolver_tend(resolver);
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
