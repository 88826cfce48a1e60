#include "sonde/base.h"

void mem_exhausted(void)
{
	abort();
}
