// Two static and two exported functions with the same code, for a linker or GCC to fold, and one
// that only has an alias. Each of the five callers takes a fifth of the time.
#include "work.h"

#define TWIN __attribute__((noinline))
#define TURNS 200000

static volatile unsigned long sink;

static TWIN void left(unsigned long turns)
{
	for (unsigned long i = 0; i < turns; i++) // left's loop
		sink += i;
}

static TWIN void right(unsigned long turns)
{
	for (unsigned long i = 0; i < turns; i++)
		sink += i;
}

// Too long for GCC to inline, or to copy back into the wrapper that it leaves.
#define MIX(i) sink ^= (i)*3, sink += (i) >> 2, sink -= (i)*7, sink |= (i) << 5, sink *= 9
#define LONG_LOOP \
	for (unsigned long i = 0; i < turns / 16; i++) \
	MIX(i), MIX(i + 1), MIX(i + 2), MIX(i + 3), MIX(i + 4), MIX(i + 5), MIX(i + 6), MIX(i + 7)

void north(unsigned long turns)
{
	LONG_LOOP;
}

void south(unsigned long turns)
{
	LONG_LOOP;
}

#ifdef __cplusplus
extern "C" void single(unsigned long turns), nickname(unsigned long turns);
#endif

TWIN void single(unsigned long turns)
{
	for (unsigned long i = 0; i < turns; i++)
		sink -= i;
}

void nickname(unsigned long turns) __attribute__((weak, alias("single")));

// `mark` keeps the callers from being twins too.
#define CALLER(callee, mark) \
	KEPT void call_##callee(unsigned long turns) \
	{ \
		for (double until = thread_seconds() + 0.06; thread_seconds() < until; \
		     sink = (mark)) \
			callee(turns); \
	}

CALLER(left, 1)
CALLER(right, 2)
CALLER(north, 3)
CALLER(south, 4)
CALLER(nickname, 5)

int main(int argc, char **argv)
{
	(void)argv;
	unsigned long turns = TURNS * (unsigned long)argc;
	call_left(turns);
	call_right(turns);
	call_north(turns);
	call_south(turns);
	call_nickname(turns);
	return 0;
}
