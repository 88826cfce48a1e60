// Sleeps and waits for a lock, then prints how long each took, and the lock's address.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "work.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t held, taken;
static int rounds = 3;

static double seconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#define TIMED(call) \
	({ \
		double began_ = seconds(); \
		call; \
		seconds() - began_; \
	})

KEPT static double nap(void)
{
	return TIMED(nanosleep(&(struct timespec){ 0, 140000000 }, NULL));
}

KEPT static double doze(void)
{
	return TIMED(nanosleep(&(struct timespec){ 0, 200000000 }, NULL));
}

KEPT static double contend(void)
{
	return TIMED(pthread_mutex_lock(&lock));
}

KEPT static void *contender(void *total)
{
	for (int i = 0; i < rounds; i++) {
		pthread_barrier_wait(&held);
		*(double *)total += contend();
		pthread_mutex_unlock(&lock);
		pthread_barrier_wait(&taken);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	double napped = 0;
	double dozed = 0;
	double contended = 0;
	pthread_t thread;
	rounds = argc > 1 ? (int)strtol(argv[1], NULL, 10) : rounds;
	pthread_barrier_init(&held, NULL, 2);
	pthread_barrier_init(&taken, NULL, 2);
	pthread_create(&thread, NULL, contender, &contended);
	for (int i = 0; i < rounds; i++) {
		pthread_mutex_lock(&lock);
		pthread_barrier_wait(&held);
		dozed += doze();
		pthread_mutex_unlock(&lock);
		pthread_barrier_wait(&taken);
		SPIN_FOR(0.02);
		napped += nap();
	}
	pthread_join(thread, NULL);
	printf("{\"nap\": %f, \"doze\": %f, \"contend\": %f, \"lock\": \"%p\"}\n", napped, dozed,
	       contended, (void *)&lock);
	return 0;
}
