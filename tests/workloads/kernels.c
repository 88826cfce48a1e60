// Runs a function of kernels.S, of labels.asm or of generated code, or a fiber.
//   kernels NAME [direct|pointer|trap|wrapped]
// Before a direct call, `decoy` leaves return addresses where the function's frame will be. With
// `trap`, one call through a pointer reaches both, so the stale frames lead up to the live ones.
// With `wrapped`, that call also reaches a wrapper that calls sp_below_sp by name, for a moment.
#include <alloca.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "work.h"

#define SECONDS 0.2
#define TURNS 2000000
#define FIBER_BYTES 65536
#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define KERNELS(X) \
	X(sp_in_register) \
	X(sp_in_frame) X(very_long) X(sp_below_sp) X(sp_after_data) X(wrong_table) X(with_labels)

typedef void kernel_fn(long turns);

#define DECLARE(name) kernel_fn name;
KERNELS(DECLARE)
void start_with_null(void (*entry)(void), char *top);
void start_with_exit(void (*entry)(void), char *top);

KEPT void nothing(long turns)
{
	ESCAPE(turns);
}

static kernel_fn *volatile decoy_callee = nothing;

KEPT void decoy(long turns)
{
	char frame[24]; // so that what a kernel pushes does not reach its return address
	ESCAPE(frame);
	decoy_callee(turns);
	ESCAPE(frame);
}

KEPT void wrapper(long turns)
{
	char frame[64];
	ESCAPE(frame);
	(void)turns;
	sp_below_sp(1);
	ESCAPE(frame);
}

// Its frame needs the frame pointer back from its callee.
KEPT void dispatch(kernel_fn *kernel, size_t bytes)
{
	ESCAPE(alloca(bytes));
	kernel(TURNS);
	NO_TAIL_CALL();
}

#define CALLER(name) \
	KEPT void call_##name(size_t bytes) \
	{ \
		ESCAPE(alloca(bytes)); \
		decoy(1); \
		name(TURNS); \
		NO_TAIL_CALL(); \
	}
KERNELS(CALLER)

// With no frame pointer: push %rbp; xor %ebp, %ebp; sub $64, %rsp; count down; and undo that.
static kernel_fn *generate(int leaves_fp)
{
	char code[] = "\x55\x31\xed\x48\x83\xec\x40\x48\xff\xcf\x75\xfb"
		      "\x48\x83\xc4\x40\x5d\xc3";
	if (leaves_fp)
		code[2] = '\xc0'; // xor %eax, %eax
	void *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return (kernel_fn *)memcpy(page, code, sizeof(code));
}

KEPT void fiber_work(void)
{
	SPIN_FOR(SECONDS);
}

KEPT void fiber_that_returns(void)
{
	fiber_work();
	NO_TAIL_CALL();
}

KEPT void fiber_that_exits(void)
{
	fiber_work();
	_exit(0);
}

static void fiber_run(const char *kind)
{
	static char stack[FIBER_BYTES] __attribute__((aligned(16)));
	ucontext_t back;
	ucontext_t fiber;
	if (strcmp(kind, "null") == 0)
		start_with_null(fiber_that_exits, stack + sizeof(stack));
	if (strcmp(kind, "exit") == 0)
		start_with_exit(fiber_that_returns, stack + sizeof(stack));
	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	fiber.uc_link = &back;
	makecontext(&fiber, fiber_that_returns, 0);
	swapcontext(&back, &fiber);
}

// The kernel's copy of a stack would stop at a page that was never touched.
KEPT void stack_touch(void)
{
	char pages[32768];
	memset(pages, 0, sizeof(pages));
	ESCAPE(pages);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	kernel_fn *kernel = generate(strcmp(argv[1], "jit_leaves_fp") == 0);
	if (strcmp(argv[1], "fiber") == 0) {
		fiber_run(argv[2]);
		return 0;
	}
#define CHOOSE(name) \
	if (strcmp(argv[1], #name) == 0) \
		kernel = name;
#define CALL(name) \
	if (kernel == name) \
		call_##name(16);
	KERNELS(CHOOSE)
	stack_touch();
	while (thread_seconds() < SECONDS) {
		if (strcmp(argv[2], "direct") == 0) {
			KERNELS(CALL)
			continue;
		}
		dispatch(strcmp(argv[2], "trap") == 0	   ? decoy
			 : strcmp(argv[2], "wrapped") == 0 ? wrapper
							   : nothing,
			 16);
		dispatch(kernel, 16);
	}
	return 0;
}
