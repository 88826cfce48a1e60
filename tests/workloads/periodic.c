// A control loop: each cycle runs `first` and then `second`. It prints the percentage of their
// time that it measured in `first`, which is built to be 30, and the CPU time that it used.
//   periodic SECONDS PERIOD_US BUSY_PERCENT [thread|child]
// Below 100 percent, it sleeps until the next cycle's deadline. With SECONDS of 0, it works in
// `main` until a line "SECONDS PERIOD_US" comes on stdin. The loop runs in the main thread, or in a
// thread or child that is started then.
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

// A longer gap between two readings of the clock was spent off the CPU.
#define GAP_NS 8000

static double seconds, period_us, busy;

static inline int64_t now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static inline __attribute__((always_inline)) int64_t spin_until(int64_t end_ns)
{
	int64_t spent_ns = 0;
	for (int64_t before_ns = now_ns(); before_ns < end_ns;) {
		int64_t after_ns = now_ns();
		spent_ns += after_ns - before_ns < GAP_NS ? after_ns - before_ns : 0;
		before_ns = after_ns;
	}
	return spent_ns;
}

KEPT int64_t first(int64_t end_ns)
{
	return spin_until(end_ns);
}

KEPT int64_t second(int64_t end_ns)
{
	return spin_until(end_ns);
}

KEPT void *loop(void *unused)
{
	int64_t start_ns = now_ns();
	int64_t work_ns = (int64_t)(period_us * 10 * busy);
	int64_t first_ns = 0;
	int64_t second_ns = 0;
	for (int64_t cycle = 0; (double)(first_ns + second_ns) < seconds * 1e9; cycle++) {
		int64_t due_ns = start_ns + (int64_t)((double)cycle * period_us * 1000);
		if (busy < 100) {
			if (due_ns < now_ns())
				continue;
			clock_nanosleep(
				CLOCK_MONOTONIC, TIMER_ABSTIME,
				&(struct timespec){ due_ns / 1000000000, due_ns % 1000000000 },
				NULL);
			due_ns = now_ns();
		}
		first_ns += first(due_ns + work_ns * 3 / 10);
		second_ns += second(due_ns + work_ns);
	}
	printf("first %.2f%% used %.6f s\n",
	       100 * (double)first_ns / (double)(first_ns + second_ns), thread_seconds());
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	char line[64];
	if (argc < 4)
		return 2;
	seconds = strtod(argv[1], NULL);
	period_us = strtod(argv[2], NULL);
	busy = strtod(argv[3], NULL);
	while (seconds == 0 && !poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 1))
		SPIN_FOR(0.002);
	if (seconds == 0 && fgets(line, sizeof(line), stdin)) {
		char *rest;
		seconds = strtod(line, &rest);
		period_us = strtod(rest, NULL);
	}
	const char *where = argc > 4 ? argv[4] : "";
	if (strcmp(where, "thread") == 0)
		return pthread_create(&thread, NULL, loop, NULL) || pthread_join(thread, NULL);
	if (strcmp(where, "child") == 0 && fork() > 0)
		return wait(NULL) < 0;
	loop(NULL);
	return 0;
}
