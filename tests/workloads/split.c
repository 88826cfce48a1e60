// Splits its CPU time 60/30/10 among three callers of one leaf, and prints how much it used.
//   split [SECONDS]
#include <stdio.h>
#include <stdlib.h>

#include "work.h"

KEPT void leaf(double seconds)
{
	SPIN_FOR(seconds);
}

KEPT void sixty(double seconds)
{
	leaf(0.6 * seconds);
	NO_TAIL_CALL();
}

KEPT void thirty(double seconds)
{
	leaf(0.3 * seconds);
	NO_TAIL_CALL();
}

KEPT void ten(double seconds)
{
	leaf(0.1 * seconds);
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;
	sixty(seconds);
	thirty(seconds);
	ten(seconds);
	printf("used %.6f s\n", thread_seconds());
	return 0;
}
