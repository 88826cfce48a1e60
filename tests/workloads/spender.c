// Spends CPU time as its command line says, in steps of two words.
//   early SECONDS, late SECONDS   in a function of that name
//   kernel SECONDS                in system calls
//   sleep SECONDS
//   say 1, gate 1                 writes a line, or waits for one
//   cpu N                         moves to that one of its CPUs, from 0
//   fork 1                        leaves the remaining steps to a child, and waits for it
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

KEPT void early(double seconds)
{
	SPIN_FOR(seconds);
}

KEPT void late(double seconds)
{
	SPIN_FOR(seconds);
}

KEPT void in_kernel(double seconds)
{
	static char block[1 << 20];
	int fd = open("/dev/urandom", O_RDONLY);
	for (double until = thread_seconds() + seconds; thread_seconds() < until;)
		if (read(fd, block, sizeof(block)) < 0)
			exit(1);
	close(fd);
}

static void move_to(const cpu_set_t *allowed, long place)
{
	cpu_set_t one;
	CPU_ZERO(&one);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, allowed) && !place--)
			CPU_SET(cpu, &one);
	sched_setaffinity(0, sizeof(one), &one);
}

int main(int argc, char **argv)
{
	cpu_set_t allowed;
	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int i = 1; i + 1 < argc; i += 2) {
		double number = strtod(argv[i + 1], NULL);
		if (strcmp(argv[i], "early") == 0)
			early(number);
		else if (strcmp(argv[i], "late") == 0)
			late(number);
		else if (strcmp(argv[i], "kernel") == 0)
			in_kernel(number);
		else if (strcmp(argv[i], "sleep") == 0)
			usleep((useconds_t)(number * 1e6));
		else if (strcmp(argv[i], "cpu") == 0)
			move_to(&allowed, (long)number);
		else if (strcmp(argv[i], "say") == 0)
			(void)!write(STDOUT_FILENO, "\n", 1);
		else if (strcmp(argv[i], "gate") == 0)
			(void)!read(STDIN_FILENO, &(char){ 0 }, 1);
		else if (strcmp(argv[i], "fork") == 0 && fork() > 0)
			return wait(NULL) < 0;
	}
	return 0;
}
