#include "target-agent/workload.h"

#include <pthread.h>

#include "proto/workload.h"
#include "sonde/clock.h"

#define ROUNDS 3
#define TURNS_PER_LOOK 200000 // at the clock, whose time must not count for much

#ifdef __clang__
#define KEPT __attribute__((noinline, used))
#else
#define KEPT __attribute__((noinline, noclone, used))
#endif

// The two differ in their arithmetic, so that no linker makes one of them.
KEPT void workload_hot(uint64_t until_ns)
{
	volatile uint32_t state = 1;
	while (thread_cpu_ns() < until_ns)
		for (unsigned turn = 0; turn < TURNS_PER_LOOK; turn++)
			state = state * 5 + 1;
}

KEPT void workload_mild(uint64_t until_ns)
{
	volatile uint32_t state = 1;
	while (thread_cpu_ns() < until_ns)
		for (unsigned turn = 0; turn < TURNS_PER_LOOK; turn++)
			state = state * 9 + 3;
}

KEPT void *workload_wait(void *lock)
{
	pthread_mutex_lock(lock);
	pthread_mutex_unlock(lock);
	return NULL;
}

KEPT int workload_run(void)
{
	const uint64_t round_ns = WORKLOAD_CPU_MS * NS_PER_MS / ROUNDS;
	pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	pthread_t waiter;
	pthread_mutex_lock(&lock);
	if (pthread_create(&waiter, NULL, workload_wait, &lock) != 0)
		return 1;
	uint64_t began_ns = thread_cpu_ns();
	for (unsigned round = 0; round < ROUNDS; round++, began_ns += round_ns) {
		workload_hot(began_ns + round_ns / 100 * WORKLOAD_HOT_PERCENT);
		workload_mild(began_ns + round_ns);
	}
	pthread_mutex_unlock(&lock);
	return pthread_join(waiter, NULL) != 0;
}
