// Two callers with frames of one size take turns above the same frames, which are too large for a
// sample's copy. leaf_a runs only below caller_a, and leaf_b only below caller_b. Neither leaves a
// trace in the stack.
//   callers recursion|buffer|busy_recursion TURNS_A TURNS_B SECONDS [HOW]
// A leaf counts to its number. With 0, caller_b is left out. With `sleep`, leaf_a sleeps that many
// ns. With `alike`, both call the recursion through a pointer, and both have leaf_a.
// With `library`, leaf_a spends a little of its time in many functions of the C library.
// With `jump`, each caller ends in a longjmp, so no loop shows in the code.
// With `generated`, x86-64 code that no unwinder gets past stands in for caller_b.
// With `rest`, the thread sleeps before caller_b.
// With `sized`, both have leaf_a below a buffer, and only caller_b's makes the stack deep.
// `same` is as `rest`, but both have leaf_a.
#include <alloca.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

#define LEVELS 250
#define TRIALS 12
#ifndef BUFFER_BYTES
#define BUFFER_BYTES 100000
#endif
#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define COUNT_TO(turns) \
	for (volatile long turn = 0; turn < (turns);) \
	turn = turn + 1

typedef void leaf_fn(long turns);

static long turns_a_level;

KEPT void leaf_a(long turns)
{
	COUNT_TO(turns);
}

KEPT void leaf_b(long turns)
{
	COUNT_TO(turns);
}

KEPT void leaf_a_sleeping(long ns)
{
	nanosleep(&(struct timespec){ .tv_nsec = ns }, NULL);
	NO_TAIL_CALL();
}

KEPT void leaf_a_calling(long turns)
{
	char text[32];
	for (; turns > 0; turns -= 10000) {
		COUNT_TO(10000);
		snprintf(text, sizeof(text), "%g", (double)clock());
		turns -= strtod(text, NULL) < 0;
	}
}

KEPT void recursion(int levels, leaf_fn *leaf, long turns)
{
	char frame[1000];
	ESCAPE(frame);
	COUNT_TO(turns_a_level);
	if (levels > 1)
		recursion(levels - 1, leaf, turns);
	else
		leaf(turns);
	ESCAPE(frame);
}

KEPT void buffer(leaf_fn *leaf, long turns)
{
	char frame[BUFFER_BYTES];
	ESCAPE(frame);
	leaf(turns);
	ESCAPE(frame);
}

static size_t sized_bytes;

KEPT void sized(long turns)
{
	ESCAPE(memset(alloca(sized_bytes), 0, 1));
	leaf_a(turns);
	NO_TAIL_CALL();
}

static void (*volatile by_pointer)(int levels, leaf_fn *leaf, long turns);

#define CALLER(name) \
	KEPT void name(int recurses, leaf_fn *leaf, long turns) \
	{ \
		if (by_pointer) \
			by_pointer(LEVELS, leaf, turns); \
		else if (recurses) \
			recursion(LEVELS, leaf, turns); \
		else \
			buffer(leaf, turns); \
		NO_TAIL_CALL(); \
	}
CALLER(caller_a)
CALLER(caller_b)

KEPT void shallow(long turns)
{
	COUNT_TO(turns);
}

// Page faults would make caller_b's first turn long enough for a read to catch it.
KEPT void stack_touch(void)
{
	char pages[128 * 1024];
	ESCAPE(memset(pages, 0, sizeof(pages)));
}

// One read that catches caller_b settles a thread, so each of many children is a trial of its own.
KEPT void sizes_alternate(long turns_a, long turns_b, double seconds)
{
	for (int i = 0; i < TRIALS; i++) {
		if (fork()) {
			wait(NULL);
			continue;
		}
		for (stack_touch(); thread_seconds() < seconds / TRIALS;) {
			sized_bytes = 16;
			caller_a(0, sized, turns_a);
			sized_bytes = 50000;
			caller_b(0, sized, turns_b);
		}
		_exit(0);
	}
}

static jmp_buf next_turn;

KEPT void turn_end(void)
{
	longjmp(next_turn, 1);
}

KEPT void jumping(long turns_a, long turns_b, double seconds)
{
	static int turn;
	setjmp(next_turn);
	if (thread_seconds() >= seconds)
		return;
	if (turn++ % 2)
		caller_b(1, leaf_b, turns_b);
	else
		caller_a(1, leaf_a, turns_a);
	turn_end();
}

typedef void generated_fn(int levels, leaf_fn *leaf, long turns, __typeof__(recursion) *callee);

// push %rbp; xor %ebp, %ebp; call *%rcx; pop %rbp; ret
static generated_fn *generate(void)
{
	static const char code[] = "\x55\x31\xed\xff\xd1\x5d\xc3";
	void *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return (generated_fn *)memcpy(page, code, sizeof(code));
}

int main(int argc, char **argv)
{
	if (argc < 5)
		return 2;
	int recurses = strcmp(argv[1], "buffer") != 0;
	long turns_a = strtol(argv[2], NULL, 10);
	long turns_b = strtol(argv[3], NULL, 10);
	double seconds = strtod(argv[4], NULL);
	turns_a_level = strcmp(argv[1], "busy_recursion") == 0 ? 1000 : 0;
	const char *how = argc > 5 ? argv[5] : "";
	leaf_fn *leaf = strcmp(how, "sleep") == 0     ? leaf_a_sleeping
			: strcmp(how, "library") == 0 ? leaf_a_calling
						      : leaf_a;
	by_pointer = strcmp(how, "alike") == 0 ? recursion : NULL;
	if (turns_b)
		stack_touch();
	if (strcmp(how, "jump") == 0) {
		jumping(turns_a, turns_b, seconds);
		return 0;
	}
	if (strcmp(how, "sized") == 0) {
		sizes_alternate(turns_a, turns_b, seconds);
		return 0;
	}
	int is_same = strcmp(how, "same") == 0;
	generated_fn *generated = strcmp(how, "generated") == 0 ? generate() : NULL;
	do {
		caller_a(recurses, leaf, turns_a);
		if (strcmp(how, "rest") == 0 || is_same)
			leaf_a_sleeping(6000000);
		if (generated)
			generated(LEVELS, leaf_b, turns_b, recursion);
		else if (turns_b)
			caller_b(recurses, by_pointer || is_same ? leaf_a : leaf_b, turns_b);
		else if (!recurses) // so that the large frame comes and goes
			shallow(turns_a);
	} while (thread_seconds() < seconds);
	return 0;
}
