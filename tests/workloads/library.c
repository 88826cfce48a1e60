// A shared library whose time is in a static function, just after an exported one.
#include "work.h"

#ifndef WORKER
#define WORKER hidden_worker
#endif

static void WORKER(double seconds);

KEPT void library_work(double seconds)
{
	WORKER(seconds);
	NO_TAIL_CALL();
}

KEPT static void WORKER(double seconds)
{
	SPIN_FOR(seconds);
}

KEPT void library_nothing(void)
{
	NO_TAIL_CALL();
}
