// Runs many short processes, one after the other, and prints the CPU time that they spent in
// `brief`, and that all used together.
//   swarm COUNT
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

// Of varying length, or the processes could fall into step with the samples.
KEPT void brief(double *total, long number)
{
	double start = thread_seconds();
	while (thread_seconds() < start + 0.00005 + 0.0000003 * (double)(number * number % 997))
		for (volatile unsigned turn = 0; turn < 10000;)
			turn = turn + 1;
	*total += thread_seconds() - start;
}

int main(int argc, char **argv)
{
	struct rusage children;
	double *total = mmap(NULL, sizeof(*total), PROT_READ | PROT_WRITE,
			     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	thread_seconds(); // or each child would resolve the symbol, inside `brief` and untimed
	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 1; left; left--) {
		if (fork() == 0) {
			brief(total, left);
			_exit(0);
		}
		wait(NULL);
	}
	getrusage(RUSAGE_CHILDREN, &children);
	printf("brief %.6f all %.6f\n", *total,
	       thread_seconds() + (double)(children.ru_utime.tv_sec + children.ru_stime.tv_sec) +
		       (double)(children.ru_utime.tv_usec + children.ru_stime.tv_usec) / 1e6);
	return 0;
}
