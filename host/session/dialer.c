#include "host/session/dialer.h"

#include <pthread.h>
#include <signal.h>

enum dialer_state {
	DIALER_IDLE,
	DIALER_BUSY,
	DIALER_DONE,
};

struct dialer {
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	enum dialer_state state;
	bool dismissed;
	// These belong to the thread while it is busy.
	struct route route;
	struct connection connection;
	struct err *err;
};

static void say_nothing(struct console *console, const char *text)
{
	(void)console;
	(void)text;
}

static struct err *attempt(struct dialer *dialer)
{
	struct console silent = { say_nothing, say_nothing, NULL };
	struct connection_options options;
	TRY(route_options(&dialer->route, &options));
	options.login.unattended = true;
	struct err *err = connection_open(&dialer->connection, &options, &silent);
	if (err)
		connection_close(&dialer->connection, FAREWELL_NONE);
	return err;
}

// Once dismissed, the thread owns the dialer.
static void *dialer_run(void *argument)
{
	struct dialer *dialer = argument;
	pthread_mutex_lock(&dialer->lock);
	while (!dialer->dismissed) {
		if (dialer->state != DIALER_BUSY) {
			pthread_cond_wait(&dialer->changed, &dialer->lock);
			continue;
		}
		pthread_mutex_unlock(&dialer->lock);
		dialer->err = attempt(dialer);
		pthread_mutex_lock(&dialer->lock);
		dialer->state = DIALER_DONE;
	}
	pthread_mutex_unlock(&dialer->lock);
	if (dialer->state == DIALER_DONE && !dialer->err)
		connection_close(&dialer->connection, FAREWELL_NONE);
	err_destroy(dialer->err);
	route_deinit(&dialer->route);
	pthread_cond_destroy(&dialer->changed);
	pthread_mutex_destroy(&dialer->lock);
	free(dialer);
	return NULL;
}

struct dialer *dialer_create(const struct route *route)
{
	struct dialer *dialer = MEM_NEW(struct dialer);
	pthread_mutex_init(&dialer->lock, NULL);
	pthread_cond_init(&dialer->changed, NULL);
	route_copy(&dialer->route, route);
	// Ctrl-C must interrupt the main thread's wait, and not a login.
	sigset_t interrupts;
	sigset_t before;
	sigemptyset(&interrupts);
	sigaddset(&interrupts, SIGINT);
	pthread_sigmask(SIG_BLOCK, &interrupts, &before);
	int failure = pthread_create(&dialer->thread, NULL, dialer_run, dialer);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!failure)
		return dialer;
	route_deinit(&dialer->route);
	free(dialer);
	return NULL;
}

void dialer_destroy(struct dialer *dialer)
{
	pthread_t thread = dialer->thread;
	pthread_mutex_lock(&dialer->lock);
	bool busy = dialer->state == DIALER_BUSY;
	dialer->dismissed = true;
	pthread_cond_signal(&dialer->changed);
	pthread_mutex_unlock(&dialer->lock);
	if (busy)
		pthread_detach(thread);
	else
		pthread_join(thread, NULL);
}

void dialer_dial(struct dialer *dialer)
{
	pthread_mutex_lock(&dialer->lock);
	if (dialer->state == DIALER_IDLE)
		dialer->state = DIALER_BUSY;
	pthread_cond_signal(&dialer->changed);
	pthread_mutex_unlock(&dialer->lock);
}

bool dialer_collect(struct dialer *dialer, struct connection *connection, struct err **err)
{
	pthread_mutex_lock(&dialer->lock);
	bool done = dialer->state == DIALER_DONE;
	if (done) {
		*connection = dialer->connection;
		*err = MEM_TAKE(dialer->err);
		dialer->state = DIALER_IDLE;
	}
	pthread_mutex_unlock(&dialer->lock);
	return done;
}
