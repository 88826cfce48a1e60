#include "host/job/vigil.h"

#include <signal.h>
#include <sys/eventfd.h>

#include "host/base/text.h"
#include "sonde/clock.h"
#include "sonde/io.h"

#define CLOSE_LIMIT_S 5

// Finalization can be done later, and whoever killed the keeper wants the rank gone now.
_Noreturn static void wind_up(struct vigil *vigil)
{
	struct timespec limit;
	clock_gettime(CLOCK_REALTIME, &limit);
	limit.tv_sec += CLOSE_LIMIT_S;
	pthread_mutex_lock(&vigil->lock);
	if (vigil->program.pid && !vigil->program.ended)
		kill(vigil->program.pid, SIGKILL);
	while (!vigil->stream_closed &&
	       pthread_cond_timedwait(&vigil->changed, &vigil->lock, &limit) == 0)
		;
	SCOPED_BUF struct buf dir = { 0 };
	text_put_shell_word(&dir, vigil->result_dir);
	console_note(vigil->console,
		     "killed before it was finalized; its data is kept, and 'sonde report summary "
		     "-r %s' shows the job's",
		     buf_text(&dir));
	muster_leave(vigil->muster);
	rmdir(vigil->muster->running_dir);
	kill(-getpid(), SIGKILL); // with an agent that is stuck
	_exit(0);
}

static void keeper_hear(struct vigil *vigil)
{
	struct tidings tidings;
	if (!keeping_receive(vigil->keeper_fd, &tidings, sizeof(tidings)))
		wind_up(vigil);
	if (tidings.ended)
		muster_wind_down(vigil->muster);
	pthread_mutex_lock(&vigil->lock);
	vigil->program = tidings;
	pthread_cond_broadcast(&vigil->changed);
	pthread_mutex_unlock(&vigil->lock);
}

static void *vigil_run(void *argument)
{
	struct vigil *vigil = argument;
	for (;;) {
		struct pollfd fds[] = { { .fd = vigil->stop_fd, .events = POLLIN },
					{ .fd = vigil->keeper_fd, .events = POLLIN } };
		poll(fds, ARRAY_LEN(fds), (int)(vigil->muster->beat_ns / NS_PER_MS));
		if (fds[0].revents)
			return NULL;
		if (fds[1].revents)
			keeper_hear(vigil);
		muster_beat(vigil->muster);
	}
}

struct err *vigil_start(struct vigil *vigil)
{
	pthread_mutex_init(&vigil->lock, NULL);
	pthread_cond_init(&vigil->changed, NULL);
	vigil->stop_fd = eventfd(0, EFD_CLOEXEC);
	int code =
		vigil->stop_fd < 0 ? errno : pthread_create(&vigil->thread, NULL, vigil_run, vigil);
	if (!code)
		return NULL;
	fd_release(&vigil->stop_fd);
	return err_new(ERR_FAILED, "cannot start a thread: %s; raise 'ulimit -u'", strerror(code));
}

void vigil_stop(struct vigil *vigil)
{
	eventfd_write(vigil->stop_fd, 1);
	pthread_join(vigil->thread, NULL);
	fd_release(&vigil->stop_fd);
}

struct tidings vigil_outwait(struct vigil *vigil)
{
	keeping_send(vigil->keeper_fd, "", 1);
	pthread_mutex_lock(&vigil->lock);
	vigil->stream_closed = true;
	pthread_cond_broadcast(&vigil->changed);
	while (vigil->keeper_fd >= 0 && !vigil->program.ended)
		pthread_cond_wait(&vigil->changed, &vigil->lock);
	struct tidings program = vigil->program;
	pthread_mutex_unlock(&vigil->lock);
	return program;
}
