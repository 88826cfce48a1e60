// Many threads, of which two are busy: one from the start, and one from SIGUSR1 on.
//   crowd THREADS
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "work.h"

KEPT void *idle(void *unused)
{
	while (pause())
		;
	return unused;
}

KEPT void *early(void *unused)
{
	SPIN_FOR(1000);
	return unused;
}

KEPT void *late(void *signals)
{
	int number;
	sigwait(signals, &number);
	SPIN_FOR(1000);
	return NULL;
}

int main(int argc, char **argv)
{
	static sigset_t signals;
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 3;
	pthread_attr_t small;
	pthread_t thread;
	sigaddset(&signals, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 17);
	for (long i = 0; i < count; i++)
		if (pthread_create(&thread, &small,
				   i == count / 2   ? late
				   : i == count - 1 ? early
						    : idle,
				   &signals))
			return 1;
	pthread_exit(NULL);
}
