// A few kilobytes for aarch64, with no C library, so that its results can be stored. Two processes
// work in known functions, one of them inlined and one named like a call of MPI, and sleep.
#include "work.h"

enum {
	CALL_EXIT = 93,
	CALL_NANOSLEEP = 101,
	CALL_CLONE = 220,
	CALL_WAIT = 260,
	CHILD_SIGNAL = 17
};

long call(long first, long number);

__asm__(".text\n"
	".globl _start\n.type _start, %function\n"
	"_start: .cfi_startproc; .cfi_undefined x30; bl main; .cfi_endproc\n"
	".size _start, . - _start\n"
	".type call, %function\n"
	"call: .cfi_startproc; mov x8, x1; mov x1, 0; mov x2, 0; mov x3, 0; svc 0; ret; "
	".cfi_endproc\n"
	".size call, . - call");

static inline __attribute__((always_inline)) void count(unsigned turns)
{
	for (volatile unsigned turn = 0; turn < turns;)
		turn = turn + 1;
}

KEPT void leaf(unsigned turns)
{
	count(turns);
}

KEPT void heavy(void)
{
	leaf(9000000);
	NO_TAIL_CALL();
}

KEPT void MPI_Barrier(void)
{
	leaf(3000000);
	call((long)&(struct timespec){ .tv_nsec = 100000000 }, CALL_NANOSLEEP);
	NO_TAIL_CALL();
}

int main(void)
{
	if (call(CHILD_SIGNAL, CALL_CLONE))
		heavy();
	MPI_Barrier();
	call(-1, CALL_WAIT);
	return (int)call(0, CALL_EXIT);
}
