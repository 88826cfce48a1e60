// Launches small kernels, as its arguments say one after the other.
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "opencl.h"

static cl_command_queue queue;
static cl_kernel kernel;
static cl_event last, gate;
static long count;

// Whoever adopts an orphan is no process of the test, and gets no signal.
static pid_t parent;

// Each argument's launches have a size of their own, which tells them apart.
static size_t cells = 64;

KEPT void launch(void)
{
	for (long i = 0; i < count; i++)
		kernel_run(queue, kernel, cells, gate, i == count - 1 ? &last : NULL);
}

KEPT int descend(int depth)
{
	volatile char frame[1000];
	frame[0] = 0;
	if (depth)
		descend(depth - 1);
	else
		launch();
	return frame[0];
}

KEPT void coroutine(void)
{
	launch();
	MUST(clFinish(queue));
}

static void coroutine_run(void)
{
#ifdef __GLIBC__
	static char stack[256 * 1024];
	static ucontext_t inner;
	static ucontext_t outer;
	getcontext(&inner);
	inner.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	inner.uc_link = &outer;
	makecontext(&inner, coroutine, 0);
	swapcontext(&outer, &inner);
#else
	coroutine();
#endif
}

// With no call that waits.
static void last_poll(void)
{
	MUST(clFlush(queue));
	for (cl_int state = CL_QUEUED; state > CL_COMPLETE; usleep(1000))
		MUST(clGetEventInfo(last, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(state), &state,
				    NULL));
}

// Prints the nanoseconds of a launch, in batches that are waited for.
static void launches_time(long batches)
{
	cl_ulong begin_ns = now_ns();
	for (long i = 0; i < batches; i++) {
		descend(8);
		MUST(clFinish(queue));
		MUST(clReleaseEvent(last));
	}
	printf("%.0f\n", (double)(now_ns() - begin_ns) / (double)(batches * count));
}

KEPT void step(const char *word, long number)
{
	if (!strcmp(word, "count"))
		count = number;
	else if (!strcmp(word, "cells"))
		cells = (size_t)number;
	else if (!strcmp(word, "launch"))
		descend((int)number);
	else if (!strcmp(word, "batches"))
		launches_time(number);
	else if (!strcmp(word, "coroutine"))
		coroutine_run();
	else if (!strcmp(word, "finish"))
		MUST(clFinish(queue));
	else if (!strcmp(word, "poll"))
		last_poll();
	else if (!strcmp(word, "gate"))
		gate = MADE(clCreateUserEvent, context);
	else if (!strcmp(word, "fail"))
		MUST(clSetUserEventStatus(gate, -1));
	else if (!strcmp(word, "raise"))
		raise((int)number);
	else if (!strcmp(word, "signal-parent") && getppid() == parent)
		kill(parent, (int)number);
	else if (!strcmp(word, "fork") && fork() > 0)
		wait(NULL);
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	parent = getppid();
	opencl_begin();
	queue = MADE(clCreateCommandQueue, context, devices[0], 0);
	kernel = kernel_make("churn", cells_make(), 1);
	for (int i = 1; i < argc; i++) {
		char *number = argv[i];
		const char *word = strsep(&number, "=");
		step(word, number ? atol(number) : 0);
	}
	return 0;
}
