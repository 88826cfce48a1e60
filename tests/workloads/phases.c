// Three functions in turn, of which the first takes half the time and can be made slower.
//   phases SECONDS [FACTOR]
#include <stdlib.h>

#include "work.h"

KEPT void parse(double seconds)
{
	SPIN_FOR(seconds);
}

KEPT void solve(double seconds)
{
	SPIN_FOR(seconds);
}

KEPT void print(double seconds)
{
	SPIN_FOR(seconds);
}

int main(int argc, char **argv)
{
	double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;
	parse(0.5 * seconds * (argc > 2 ? strtod(argv[2], NULL) : 1));
	solve(0.3 * seconds);
	print(0.2 * seconds);
	return 0;
}
