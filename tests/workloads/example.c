// Stands in for the programs that the docs name. As `app` it works for a moment in parse(),
// whatever its arguments; under any other name it is a service, which works and waits in turn.
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "work.h"

KEPT void parse(double seconds)
{
	SPIN_FOR(seconds);
}

int main(int argc, char **argv)
{
	if (argc && strcmp(basename(argv[0]), "app") == 0) {
		parse(0.05);
		return 0;
	}
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0); // for kernels with Yama
	for (;;) {
		parse(0.004);
		usleep(8000);
	}
}
