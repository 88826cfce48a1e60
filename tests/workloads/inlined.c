// All its time is on one line, two inlined calls below `outer`.
#include "work.h"

#define INLINED static inline __attribute__((always_inline))

INLINED void inner(double seconds)
{
	SPIN_FOR(seconds); // the hot line
}

INLINED void middle(double seconds)
{
	inner(seconds); // calls inner
}

KEPT void outer(double seconds)
{
	middle(seconds); // calls middle
	NO_TAIL_CALL();
}

int main(void)
{
	outer(0.2);
	return 0;
}
