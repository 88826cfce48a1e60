// The threads that must keep up with the rings.
#pragma once

#include <pthread.h>

// Gives 0, or the reason.
int thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

// Where it is allowed, a busy program then cannot keep the calling thread from its work.
void thread_favor(void);
