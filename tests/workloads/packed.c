// A library that runs without a loader: it has no data, and calls nothing outside itself.
#include "work.h"

KEPT static void packed_inner(void)
{
	for (volatile unsigned turn = 0; turn < 1000000;)
		turn = turn + 1;
}

KEPT void packed_entry(void)
{
	packed_inner();
	NO_TAIL_CALL();
}
