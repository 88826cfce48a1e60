#include "../work.h"

void calledBack(void);
void c_outer(void);

KEPT void c_inner(void)
{
	calledBack();
	NO_TAIL_CALL();
}

KEPT void c_outer(void)
{
	c_inner();
	NO_TAIL_CALL();
}
