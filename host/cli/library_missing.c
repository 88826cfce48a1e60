// How sonde ends when a library that it loads on first use is not there.
#include "host/base/library.h"
#include "host/cli/actions.h"

void library_missing(const char *reason)
{
	terminal_restore();
	fprintf(stderr,
		"sonde: a library cannot be loaded (%s); install its package, then run 'sonde "
		"finalize' on any result that was being made\n",
		reason);
	_exit(EXIT_FAILED);
}
