// Stacks that unwinders get wrong. Each mode spends its time in `innermost`, by a known path.
//   stacks MODE [DEPTH]
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "work.h"

#ifndef SECONDS
#define SECONDS 0.5
#endif
#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define CALLS(caller, call) \
	KEPT void caller(int depth) \
	{ \
		call; \
		ESCAPE(depth); \
	}

static double slice_s = SECONDS;

KEPT void innermost(void)
{
	SPIN_FOR(slice_s);
}

// Two chains that look alike from below; only the function above each tells them apart.
KEPT void recurse(int depth, void (*bottom)(void))
{
	char frame[200];
	memset(frame, 0, sizeof(frame));
	ESCAPE(frame);
	if (depth > 1)
		recurse(depth - 1, bottom);
	else
		bottom();
	ESCAPE(frame);
}

KEPT void bottom_a(void)
{
	innermost();
	NO_TAIL_CALL();
}
KEPT void bottom_b(void)
{
	innermost();
	NO_TAIL_CALL();
}
CALLS(path_a, recurse(depth, bottom_a))
CALLS(path_b, recurse(depth, bottom_b))

static void alternate(int depth, double slice)
{
	for (slice_s = slice; thread_seconds() < 4 * SECONDS;) {
		path_a(depth);
		path_b(depth);
	}
}

CALLS(deep, path_a(depth))
CALLS(phases, alternate(depth, 0.25))
CALLS(restless, alternate(depth, 0.002))

KEPT void *thread_main(void *depth)
{
	path_a(*(int *)depth);
	return NULL;
}

KEPT void deep_thread(int depth)
{
	pthread_t thread;
	pthread_create(&thread, NULL, thread_main, &depth);
	pthread_join(thread, NULL);
}

// Nothing ever touches the buffer, so its pages are not mapped.
CALLS(untouched, char buffer[40000]; ESCAPE(buffer); innermost())
CALLS(huge_frame, char buffer[300000]; ESCAPE(buffer); innermost())
CALLS(with_alloca, char *buffer = alloca((size_t)depth + 100); ESCAPE(buffer); innermost())
CALLS(realigned, _Alignas(256) char aligned[300]; char varying[depth + 1]; ESCAPE(aligned);
      ESCAPE(varying); innermost())

KEPT _Noreturn void never_returns(void)
{
	innermost();
	_exit(0);
}

KEPT void last_call(int depth)
{
	(void)depth;
	never_returns();
}

// Nearly all of their time is prologue and epilogue.
KEPT void tiny(int depth)
{
	ESCAPE(1000003 / (depth + 2));
}
CALLS(short_frame, tiny(depth))
KEPT void edges(int depth)
{
	while (thread_seconds() < SECONDS)
		for (int i = 0; i < 200000; i++)
			short_frame(depth);
}

KEPT void vdso(int depth)
{
	struct timespec now;
	while (thread_seconds() < SECONDS)
		for (int i = 0; i < 20000 + depth; i++)
			clock_gettime(CLOCK_MONOTONIC, &now);
}

KEPT void handler(int signal)
{
	innermost();
	ESCAPE(signal);
}

KEPT void raises(int flags)
{
	stack_t other = { .ss_size = 1 << 16 };
	other.ss_sp = mmap(NULL, other.ss_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);
	sigaltstack(&other, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
	raise(SIGUSR1);
	NO_TAIL_CALL();
}
CALLS(in_signal, raises(0))
CALLS(on_altstack, raises(SA_ONSTACK))

#ifdef __x86_64__
// Its table says that it is its own caller, at the same sp.
void looping(int depth);
__asm__(".text\n.globl looping\n.type looping,@function\nlooping: .cfi_startproc\n"
	"sub $8, %rsp\n.cfi_def_cfa %rsp, 0\n.cfi_offset %rip, -8\n"
	"call innermost\nadd $8, %rsp\nret\n.cfi_endproc\n.size looping, .-looping\n");
#endif

int main(int argc, char **argv)
{
#define MODE(name) \
	{ \
#name, name \
	}
	static const struct {
		const char *name;
		void (*run)(int depth);
	} modes[] = {
		MODE(deep),	   MODE(phases),     MODE(restless),	MODE(deep_thread),
		MODE(untouched),   MODE(huge_frame), MODE(with_alloca), MODE(realigned),
		MODE(last_call),   MODE(edges),	     MODE(vdso),	MODE(in_signal),
		MODE(on_altstack),
#ifdef __x86_64__
		MODE(looping),
#endif
	};
	int status = 2;
	for (size_t i = 0; argc > 1 && i < sizeof(modes) / sizeof(*modes); i++) {
		if (strcmp(argv[1], modes[i].name) == 0) {
			modes[i].run(argc > 2 ? (int)strtol(argv[2], NULL, 10) : 1);
			status = 0;
		}
	}
	return status;
}
