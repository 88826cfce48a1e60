// On arm64, runs 30 million instructions in one function and 10 million in another.
#include "work.h"

#ifdef __aarch64__
#define RUN_INSTRUCTIONS(count) \
	__asm__ volatile("1: subs %0, %0, #1\n b.ne 1b" : "+r"((long){ (count) / 2 }) : : "cc")
#else
#define RUN_INSTRUCTIONS(count) (void)0
#endif

KEPT static void longer(void)
{
	RUN_INSTRUCTIONS(30000000);
}

KEPT static void shorter(void)
{
	RUN_INSTRUCTIONS(10000000);
}

int main(void)
{
	longer();
	shorter();
	return 0;
}
