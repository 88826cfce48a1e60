// Functions that never return, so that only a prologue tells their frames. It is read, never run.
#include "work.h"

int (*volatile hook)(int);
void (*volatile way_out)(void);

KEPT int step(int value)
{
	return hook(value) + 1;
}

// Its code does not show that it never returns.
KEPT __attribute__((noreturn)) void leave(void)
{
	way_out();
	__builtin_unreachable();
}

KEPT void give_up(int value)
{
	volatile int kept[40] = { value };
	step(kept[0]);
	leave();
}

// Constants, as they end a function on 32-bit Arm. Read as code, they lower sp.
#if defined(__thumb__)
__asm__(".text; .balign 4; .word 0x000cb0d2, 0x000cb0bc, 0x000cb0b4, 0x000caa6f");
#elif defined(__arm__)
__asm__(".text; .balign 4; .word 0xe24dd040, 0x000caa6f");
#endif

KEPT void after_one_that_gives_up(int value)
{
	for (;;)
		value = step(value);
}

static inline __attribute__((always_inline)) int step_or_two(int value)
{
	return __builtin_expect(step(value) == 7, 0) ? step(value * 3) : value + 1;
}

#define TEN_TIMES(code) code code code code code code code code code code

// Its rare ways lie at its end, far from its prologue.
KEPT void long_one(int value)
{
	for (;;) {
		TEN_TIMES(TEN_TIMES(value = step_or_two(value);))
	}
}

KEPT void large_frame(int value)
{
	volatile char kept[6000] __attribute__((unused));
	for (;;)
		kept[step(value)] = 1;
}
