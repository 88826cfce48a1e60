// Works for a while, then dies of SIGSEGV.
#include <signal.h>

#include "work.h"

KEPT void before_crash(void)
{
	SPIN_FOR(0.3);
}

int main(void)
{
	before_crash();
	return raise(SIGSEGV);
}
