#include "host/base/parallel.h"

#include <sched.h>

#include "sonde/clock.h"

#define SPIN_NS (30 * NS_PER_US)
// More would only wait for the one thread that merges their work.
#define WIDTH_MAX 32

void lock_briefly(pthread_mutex_t *lock)
{
	for (uint64_t end_ns = 0; pthread_mutex_trylock(lock) != 0;) {
		end_ns = end_ns ? end_ns : clock_now_ns() + SPIN_NS;
		if (clock_now_ns() > end_ns) {
			pthread_mutex_lock(lock);
			return;
		}
	}
}

size_t parallel_width(void)
{
	cpu_set_t allowed;
	return sched_getaffinity(0, sizeof(allowed), &allowed) == 0
		       ? (size_t)MIN(CPU_COUNT(&allowed), WIDTH_MAX)
		       : WIDTH_MAX;
}

static void *crew_work(void *argument)
{
	struct crew *crew = argument;
	for (size_t job; (job = __atomic_fetch_add(&crew->next, 1, __ATOMIC_RELAXED)) < crew->jobs;)
		crew->run(crew->context, job);
	return NULL;
}

void crew_start(struct crew *crew, size_t threads)
{
	pthread_t thread;
	while (crew->threads.len < MIN(threads, crew->jobs) &&
	       pthread_create(&thread, NULL, crew_work, crew) == 0)
		VEC_PUSH(&crew->threads, thread);
}

void crew_finish(struct crew *crew)
{
	crew_work(crew);
	for (size_t i = 0; i < crew->threads.len; i++)
		pthread_join(crew->threads.at[i], NULL);
	VEC_FREE(&crew->threads);
}

void parallel_each(size_t jobs, void (*run)(void *context, size_t job), void *context)
{
	struct crew crew = { run, context, jobs };
	crew_start(&crew, MIN(parallel_width(), MAX(jobs, 1)) - 1);
	crew_finish(&crew);
}
