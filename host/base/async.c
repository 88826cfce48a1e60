#include "host/base/async.h"

#include <sys/eventfd.h>

void async_init(struct async *async)
{
	*async = (struct async){ .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) };
}

void async_deinit(struct async *async)
{
	if (async->is_started && async->has_thread)
		pthread_cancel(async->thread);
	async_await(async);
	fd_release(&async->fd);
}

static void *async_run(void *argument)
{
	struct async *async = argument;
	async->run(async->context);
	__atomic_store_n(&async->has_returned, true, __ATOMIC_RELEASE);
	eventfd_write(async->fd, 1);
	return NULL;
}

void async_start(struct async *async, void (*run)(void *context), void *context)
{
	async->run = run;
	async->context = context;
	async->is_started = true;
	async->has_returned = false;
	async->has_thread = pthread_create(&async->thread, NULL, async_run, async) == 0;
	if (!async->has_thread)
		async_run(async);
}

bool async_await(struct async *async)
{
	if (!async->is_started)
		return false;
	if (async->has_thread)
		pthread_join(async->thread, NULL);
	eventfd_read(async->fd, &(eventfd_t){ 0 });
	async->is_started = false;
	return true;
}

bool async_collect(struct async *async)
{
	return __atomic_load_n(&async->has_returned, __ATOMIC_ACQUIRE) && async_await(async);
}
