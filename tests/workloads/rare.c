// With an argument, main takes a path that is cold by the profile of a run without.
#include <stdio.h>

#include "work.h"

KEPT void usual(void)
{
	SPIN_FOR(0.1);
}

KEPT void unusual(void)
{
	SPIN_FOR(0.1);
}

int main(int argc, char **argv)
{
	usual();
	if (argc > 1) {
		puts(argv[1]);
		unusual();
		puts("done");
	}
	return 0;
}
