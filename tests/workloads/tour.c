// Takes each way that a stack differs between architectures, for the same time each.
//   tour SECONDS
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "work.h"

#define ESCAPE(value) __asm__ volatile("" : : "r"(value) : "memory")
#define REPEAT(times) \
	for (double until = thread_seconds() + slice_s; thread_seconds() < until;) \
		for (unsigned turn = 0; turn < (times); turn++)

static double slice_s;

KEPT void spin(void)
{
	SPIN_FOR(slice_s);
}

// Through the C library, and back.
KEPT int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

KEPT void sorts(void)
{
	static int numbers[5000];
	REPEAT(1)
	{
		for (unsigned i = 0; i < 5000; i++)
			numbers[i] = (int)(i * 2654435761U >> 8);
		qsort(numbers, 5000, sizeof(*numbers), compare);
	}
}

KEPT void *in_thread(void *unused)
{
	spin();
	ESCAPE(unused);
	return NULL;
}

KEPT void plain_handler(int signal)
{
	spin();
	ESCAPE(signal);
}

KEPT void informed_handler(int signal, siginfo_t *information, void *context)
{
	spin();
	ESCAPE(signal + information->si_code + (char *)context);
}

KEPT void signals(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = plain_handler }, NULL);
	sigaction(SIGUSR2,
		  &(struct sigaction){ .sa_sigaction = informed_handler, .sa_flags = SA_SIGINFO },
		  NULL);
	raise(SIGUSR1);
	raise(SIGUSR2);
	NO_TAIL_CALL();
}

// Each has its caller found through a frame pointer, which the inner one must give back.
KEPT void inner_alloca(size_t bytes)
{
	ESCAPE(alloca(bytes + 1));
	spin();
	NO_TAIL_CALL();
}

KEPT void outer_alloca(size_t bytes)
{
	char large[10000] = {
		0
	}; // touched, since a copy of the stack ends at a page that never was
	ESCAPE(large);
	if (bytes)
		ESCAPE(alloca(bytes));
	inner_alloca(bytes);
	NO_TAIL_CALL();
}

// Nearly all of their time is prologue and epilogue, with the caller in a register.
KEPT void tiny(unsigned turn)
{
	ESCAPE(turn);
}

KEPT void short_frame(unsigned turn)
{
	tiny(turn);
	ESCAPE(turn);
}

KEPT void edges(void)
{
	REPEAT(20000)
	short_frame(turn);
}

KEPT void through_stub(const char *text)
{
	REPEAT(20000)
	{
		ESCAPE(text);
		ESCAPE(strlen(text));
	}
}

KEPT void reads_clock(void)
{
	struct timespec now;
	REPEAT(500)
	clock_gettime(CLOCK_MONOTONIC, &now);
}

int main(int argc, char **argv)
{
	pthread_t thread;
	slice_s = argc > 1 ? strtod(argv[1], NULL) : 0.1;
	sorts();
	pthread_create(&thread, NULL, in_thread, NULL);
	pthread_join(thread, NULL);
	signals();
	outer_alloca((size_t)argc * 64);
	edges();
	through_stub("");
	reads_clock();
	return 0;
}
