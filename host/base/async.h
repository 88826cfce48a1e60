// One call at a time on a thread of its own, for a loop that must not block.
#pragma once

#include <pthread.h>

#include "sonde/base.h"

struct async {
	int fd; // readable once the call has returned
	bool is_started, has_thread;
	bool has_returned; // read and written atomically
	pthread_t thread;
	void (*run)(void *context);
	void *context;
};

void async_init(struct async *async);

// A call that is still under way is cancelled, so it must hold nothing while it blocks.
void async_deinit(struct async *async);

// Where no thread can be had, it makes the call itself.
void async_start(struct async *async, void (*run)(void *context), void *context);

// True once for each call that has returned; its context is then the caller's again.
bool async_collect(struct async *async);

// The same, after waiting for it. False if none was started.
bool async_await(struct async *async);
