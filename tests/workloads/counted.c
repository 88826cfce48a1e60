// Runs the same instructions every time, three quarters of them in one function.
#include "work.h"

#define COUNT_TO(limit) \
	for (volatile unsigned long turn = 0; turn < (limit);) \
	turn = turn + 1

KEPT void larger(void)
{
	COUNT_TO(300000000UL);
}

KEPT void smaller(void)
{
	COUNT_TO(100000000UL);
}

int main(void)
{
	larger();
	smaller();
	return 0;
}
