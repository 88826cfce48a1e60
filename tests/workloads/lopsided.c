// An OpenMP loop in which one thread has three times the work of the other. It prints the CPU time
// of each one's work, and then all the rest, which is waiting.
#include <stdio.h>

#include "work.h"

KEPT double work(double seconds)
{
	double start = thread_seconds();
	SPIN_FOR(seconds);
	return thread_seconds() - start;
}

int main(void)
{
	double worked[2];
#pragma omp parallel for num_threads(2) schedule(static)
	for (int i = 0; i < 2; i++)
		worked[i] = work(i ? 0.25 : 0.75);
	struct timespec all;
	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &all);
	printf("%f %f %f\n", worked[0], worked[1],
	       (double)all.tv_sec + (double)all.tv_nsec / 1e9 - worked[0] - worked[1]);
	return 0;
}
