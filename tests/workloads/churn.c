// Starts a busy thread every few milliseconds, among many idle ones that make an attach slow.
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include "work.h"

#define IDLE_THREADS 300

static sem_t turn;

KEPT void *idle(void *unused)
{
	while (pause())
		;
	return unused;
}

// Each waits for a while, so that those born during an attach run after it.
KEPT void *runner(void *unused)
{
	usleep(100000);
	if (sem_trywait(&turn) == 0) {
		SPIN_FOR(0.1);
		sem_post(&turn);
	}
	return unused;
}

int main(void)
{
	pthread_t thread;
	sem_init(&turn, 0, 1);
	for (int i = 0; i < IDLE_THREADS; i++)
		pthread_create(&thread, NULL, idle, NULL);
	for (;; usleep(4000))
		if (pthread_create(&thread, NULL, runner, NULL) == 0)
			pthread_detach(thread);
}
