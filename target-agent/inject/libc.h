// One build of the library serves glibc and musl, so it uses only what has the same layout in both.
// It never exits, prints or keeps a descriptor, and it calls no driver while it holds its lock.
#pragma once

#include <pthread.h>

#include "sonde/base.h"

#define EXPORTED __attribute__((visibility("default")))
#define ATOMIC_GET(pointer) __atomic_load_n(pointer, __ATOMIC_ACQUIRE)
#define ATOMIC_SET(pointer, value) __atomic_store_n(pointer, value, __ATOMIC_RELEASE)

// glibc's types are the larger on aarch64.
#define ROOMY(type) \
	union { \
		type it; \
		char room[128]; \
	}

// The one lock of all that the library keeps.
void library_lock(void);
void library_unlock(void);

// Runs `child` in the child of each later fork(), with the lock held. Call it once.
void library_follow_forks(void (*child)(void));

// Runs `handler` before those that were registered earlier, as the driver's were.
void library_at_exit(void (*handler)(void *));

// It is no point of cancellation.
void library_sleep_us(long us);
