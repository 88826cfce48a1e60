#include "host/transport/ssh_pump.h"

#include <pthread.h>
#include <signal.h>

#include "sonde/clock.h"
#include "sonde/io.h"

// libssh opens the channel's window to the size of the read, which sets the speed on a long link.
#define DOWN_BYTES (8 * MIB)
#define UP_BYTES (64 * KIB)

struct ssh_pump {
	pthread_t thread;
	struct ssh_link link;
	int fd, error_fd;
	struct buf down, up;
	size_t down_sent;
	bool moved; // in this turn; libssh may then hold more while the socket is quiet
	bool channel_ended;
	bool hung_up;	   // our side has closed
	uint64_t leave_ns; // set atomically by ssh_pump_join()
};

static void step_errors(struct ssh_pump *pump)
{
	char text[4096];
	int got;
	while ((got = ssh_channel_read_nonblocking(pump->link.channel, text, sizeof(text), 1)) >
	       0) {
		io_write_all(pump->error_fd, text, (size_t)got);
		pump->moved = true;
	}
}

static void step_down(struct ssh_pump *pump)
{
	ssh_channel channel = pump->link.channel;
	if (pump->down_sent == pump->down.len) {
		int waiting = ssh_channel_poll(channel, 0);
		int got = waiting > 0 ? ssh_channel_read_timeout(channel, pump->down.at, DOWN_BYTES,
								 0, 0)
				      : 0;
		pump->down_sent = 0;
		pump->down.len = got > 0 ? (size_t)got : 0;
		pump->channel_ended =
			waiting < 0 || got < 0 || (!waiting && ssh_channel_is_closed(channel));
	}
	if (pump->down_sent == pump->down.len)
		return;
	ssize_t sent =
		write(pump->fd, pump->down.at + pump->down_sent, pump->down.len - pump->down_sent);
	if (sent < 0 && io_would_block())
		return;
	pump->down_sent = sent < 0 ? pump->down.len : pump->down_sent + (size_t)sent;
	pump->moved = true;
}

static void step_up(struct ssh_pump *pump)
{
	if (!pump->up.len && !pump->hung_up) {
		ssize_t got = io_read_some(pump->fd, &pump->up, UP_BYTES);
		if (got == 0 || (got < 0 && !io_would_block())) {
			pump->hung_up = true;
			ssh_channel_send_eof(pump->link.channel);
		}
	}
	size_t len = MIN(pump->up.len, ssh_channel_window_size(pump->link.channel));
	int sent = len ? ssh_channel_write(pump->link.channel, pump->up.at, (uint32_t)len) : 0;
	if (sent == SSH_ERROR)
		pump->up.len = 0;
	else if (sent > 0)
		buf_consume(&pump->up, (size_t)sent);
	pump->moved |= sent > 0;
}

static void await(struct ssh_pump *pump)
{
	ssh_session session = pump->link.session;
	bool has_down = pump->down_sent < pump->down.len;
	short network = (short)((has_down ? 0 : POLLIN) |
				(ssh_get_poll_flags(session) & SSH_WRITE_PENDING ? POLLOUT : 0));
	short local =
		(short)((has_down ? POLLOUT : 0) | (pump->up.len || pump->hung_up ? 0 : POLLIN));
	struct pollfd fds[] = {
		{ .fd = network ? ssh_get_fd(session) : -1, .events = network },
		{ .fd = pump->hung_up ? -1 : pump->fd, .events = local },
	};
	poll(fds, ARRAY_LEN(fds), pump->hung_up ? 20 : 200);
	if (fds[1].revents & POLLHUP && pump->up.len) // nobody waits for this to arrive
		pump->up.len = 0;
}

// After our side hangs up, the agent's own end of file says that it has cleaned up.
static void *pump_run(void *argument)
{
	struct ssh_pump *pump = argument;
	while (clock_now_ns() < __atomic_load_n(&pump->leave_ns, __ATOMIC_RELAXED)) {
		pump->moved = false;
		step_up(pump);
		step_errors(pump);
		step_down(pump);
		if (pump->channel_ended)
			break;
		if (!pump->moved && !(pump->up.len && ssh_channel_window_size(pump->link.channel)))
			await(pump);
	}
	step_errors(pump);
	if (!ssh_is_connected(pump->link.session))
		dprintf(pump->error_fd, "%s\n", ssh_get_error(pump->link.session));
	fd_release(&pump->fd);
	return NULL;
}

static void pump_destroy(struct ssh_pump *pump)
{
	fd_release(&pump->fd);
	ssh_link_close(&pump->link);
	buf_deinit(&pump->down);
	buf_deinit(&pump->up);
	free(pump);
}

struct err *ssh_pump_start(struct ssh_pump **out, struct ssh_link link, int fd, int error_fd)
{
	struct ssh_pump *pump = MEM_NEW(struct ssh_pump);
	*pump = (struct ssh_pump){
		.link = link, .fd = fd, .error_fd = error_fd, .leave_ns = UINT64_MAX
	};
	buf_room(&pump->down, DOWN_BYTES);
	io_set_nonblocking(fd);
	ssh_set_blocking(link.session, 0);
	// Signals must interrupt the main thread's wait.
	sigset_t all;
	sigset_t before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int failure = pthread_create(&pump->thread, NULL, pump_run, pump);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (failure) {
		pump_destroy(pump);
		return err_os(failure, "start a thread");
	}
	*out = pump;
	return NULL;
}

void ssh_pump_join(struct ssh_pump *pump, unsigned patience_ms)
{
	__atomic_store_n(&pump->leave_ns, clock_now_ns() + patience_ms * NS_PER_MS,
			 __ATOMIC_RELAXED);
	pthread_join(pump->thread, NULL);
	pump_destroy(pump);
}
