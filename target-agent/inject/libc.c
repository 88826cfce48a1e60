#include "target-agent/inject/libc.h"

#include <sys/syscall.h>

// glibc has pthread_atfork and atexit only in a static archive, around these.
extern int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
			     void *library) __attribute__((weak));
extern int __cxa_atexit(void (*handler)(void *), void *argument, void *library);
#pragma weak pthread_atfork

static ROOMY(pthread_mutex_t) lock;
static void (*after_fork)(void);

void library_lock(void)
{
	pthread_mutex_lock(&lock.it);
}

void library_unlock(void)
{
	pthread_mutex_unlock(&lock.it);
}

static void child_begin(void)
{
	after_fork();
	library_unlock();
}

void library_follow_forks(void (*child)(void))
{
	after_fork = child;
	if (__register_atfork)
		__register_atfork(library_lock, library_unlock, child_begin, NULL);
	else
		pthread_atfork(library_lock, library_unlock, child_begin);
}

void library_at_exit(void (*handler)(void *))
{
	__cxa_atexit(handler, NULL, NULL);
}

void library_sleep_us(long us)
{
	syscall(SYS_nanosleep, &(struct timespec){ us / 1000000, us % 1000000 * 1000 }, NULL);
}
