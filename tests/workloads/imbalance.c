// An MPI program in which rank R computes R + 1 units, and waits for the others in MPI. Each rank
// prints the CPU time that it measured of itself.
//   imbalance SECONDS [abort|crash|fail|stay]
// With the first two, the last rank then ends badly while the others wait for it. With `fail` all
// exit with 7, and with `stay` they go on for a minute.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "work.h"

#define ROUNDS 4

KEPT void compute(double seconds)
{
	SPIN_FOR(seconds);
}

KEPT double exchange(double value)
{
	double sum = 0;
	MPI_Allreduce(&value, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
	return sum;
}

int main(int argc, char **argv)
{
	int rank;
	int size;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	const char *end = argc > 2 ? argv[2] : "";
	double computed = 0;
	double exchanged = 0;
	for (int round = 0; round < ROUNDS; round++) {
		double began = thread_seconds();
		compute(strtod(argv[1], NULL) * (rank + 1) / ROUNDS);
		double middle = thread_seconds();
		exchange(middle);
		computed += middle - began;
		exchanged += thread_seconds() - middle;
	}
	printf("rank %d of %d pid %d computed %.6f exchanged %.6f\n", rank, size, getpid(),
	       computed, exchanged);
	fflush(stdout);
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == size - 1 && !strcmp(end, "abort"))
		MPI_Abort(MPI_COMM_WORLD, 9);
	if (rank == size - 1 && !strcmp(end, "crash"))
		raise(SIGUSR2);
	if (!strcmp(end, "stay") && rank == size - 1)
		compute(60);
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Finalize();
	return strcmp(end, "fail") ? 0 : 7;
}
