#include "target-agent/threads.h"

#include <sys/resource.h>
#include <sys/syscall.h>

#include "sonde/base.h"

#define THREAD_NICE (-10)
#define THREAD_STACK_BYTES (512 * KIB)

int thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
	int failure = pthread_create(thread, &attributes, run, argument);
	pthread_attr_destroy(&attributes);
	return failure;
}

void thread_favor(void)
{
	setpriority(PRIO_PROCESS, (id_t)syscall(SYS_gettid), THREAD_NICE);
}
