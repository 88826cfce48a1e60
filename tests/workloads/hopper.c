// Moves among the first two of its CPUs, so that no single sampling worker sees all of its life.
//   hopper ROUNDS [PROGRAM ARGUMENT]
// In each round, two threads spend 6 ms each in `here`, change CPUs, and spend 2 ms in `there`.
// They then sleep for 2 ms in `rest`. With PROGRAM, a round instead forks on one CPU, and the child
// moves to the other and runs that.
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

static int cpus[2];
static long rounds;

static void move_to(long which)
{
	cpu_set_t set;
	CPU_ZERO(&set);
	CPU_SET(cpus[which % 2], &set);
	sched_setaffinity(0, sizeof(set), &set);
}

// Finer than SPIN_FOR, which would overshoot such short times.
#define SPIN_UNTIL(seconds) \
	while (thread_seconds() < (seconds)) \
		for (volatile unsigned turn = 0; turn < 30000;) \
	turn = turn + 1

KEPT void here(double until)
{
	SPIN_UNTIL(until);
}

KEPT void there(double until)
{
	SPIN_UNTIL(until);
}

KEPT void rest(void)
{
	usleep(2000);
	NO_TAIL_CALL();
}

KEPT void *hop(void *first)
{
	for (long round = 0; round < rounds; round++) {
		here(thread_seconds() + 0.006);
		move_to(round + (first != NULL));
		there(thread_seconds() + 0.002);
		rest();
	}
	return NULL;
}

static void children_run(char **command)
{
	for (long round = 0; round < rounds; round++) {
		move_to(round);
		if (fork() == 0) {
			move_to(round + 1);
			_exit(execv(command[0], command));
		}
		wait(NULL);
	}
}

int main(int argc, char **argv)
{
	cpu_set_t allowed;
	pthread_t other;
	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int cpu = 0, found = 0; cpu < CPU_SETSIZE && found < 2; cpu++)
		if (CPU_ISSET(cpu, &allowed))
			cpus[found++] = cpu;
	rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
	if (argc > 2) {
		children_run(argv + 2);
		return 0;
	}
	pthread_create(&other, NULL, hop, NULL);
	hop(&other);
	return pthread_join(other, NULL);
}
