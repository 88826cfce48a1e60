// Stands in for the programs that the docs name. As `app` it works for a moment in parse(),
// whatever its arguments; under any other name it is a service, which does so again and again.
#include <string.h>
#include <unistd.h>

#include "work.h"

KEPT void parse(void)
{
	SPIN_FOR(0.04);
}

int main(int argc, char **argv)
{
	(void)argc;
	do {
		parse();
		usleep(20000);
	} while (strcmp(basename(argv[0]), "app") != 0);
	return 0;
}
