// Splits its CPU time 60/30/10 like split.c, in short rounds, until it is ended.
//   steady [stubborn]    "stubborn" ignores SIGINT and SIGTERM, in a child too
#include <signal.h>
#include <unistd.h>

#include "work.h"

#define TENTH_S 0.01

// Against one running deadline, so that overshoots do not add up.
KEPT void leaf(double until)
{
	while (thread_seconds() < until)
		for (volatile unsigned turn = 0; turn < 100000;)
			turn = turn + 1;
}

KEPT void sixty(double start)
{
	leaf(start + 6 * TENTH_S);
	NO_TAIL_CALL();
}

KEPT void thirty(double start)
{
	leaf(start + 9 * TENTH_S);
	NO_TAIL_CALL();
}

KEPT void ten(double start)
{
	leaf(start + 10 * TENTH_S);
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	(void)argv;
	if (argc > 1) {
		signal(SIGINT, SIG_IGN);
		signal(SIGTERM, SIG_IGN);
		if (fork() == 0) {
			setsid();
			for (;;)
				pause();
		}
	}
	for (;;) {
		double start = thread_seconds();
		sixty(start);
		thirty(start);
		ten(start);
	}
}
