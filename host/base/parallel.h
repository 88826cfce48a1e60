// Work on all of this host's cores.
#pragma once

#include <pthread.h>

#include "sonde/vec.h"

// Jobs numbered from 0, which threads take in that order.
struct crew {
	void (*run)(void *context, size_t job);
	void *context;
	size_t jobs, next;
	VEC(pthread_t) threads;
};

// For a lock that is held for microseconds, which is less than it takes to sleep and wake.
void lock_briefly(pthread_mutex_t *lock);

// How many CPUs this process may use.
size_t parallel_width(void);

// Set the first three. It starts as many of `threads` as it can, which may be none.
void crew_start(struct crew *crew, size_t threads);

// Joins in the jobs that are left, and returns when all are done.
void crew_finish(struct crew *crew);

void parallel_each(size_t jobs, void (*run)(void *context, size_t job), void *context);
