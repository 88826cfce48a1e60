#include "host/cli/interrupts.h"

#include <fcntl.h>

#include "sonde/clock.h"

// `timeout` and some shells signal a process and then its whole group; that is one request.
#define SAME_REQUEST_NS (50 * NS_PER_MS)

static const int caught[] = { SIGINT, SIGTERM, SIGHUP };

// A handler can reach nothing but globals.
static volatile sig_atomic_t pipe_fd = -1;
static volatile uint64_t last_request_ns;

static void handle(int number)
{
	int saved_errno = errno;
	uint8_t byte = (uint8_t)number;
	uint64_t now_ns = clock_now_ns();
	if (now_ns - last_request_ns >= SAME_REQUEST_NS && write(pipe_fd, &byte, 1) == 1)
		last_request_ns = now_ns;
	errno = saved_errno;
}

struct err *interrupts_catch(struct interrupts *interrupts)
{
	if (pipe2(interrupts->fds, O_CLOEXEC | O_NONBLOCK) != 0)
		return err_os(errno, "make a pipe");
	pipe_fd = interrupts->fds[1];
	for (size_t i = 0; i < ARRAY_LEN(caught); i++) {
		sigaction(caught[i], NULL, &interrupts->saved[i]);
		if (caught[i] != SIGHUP || interrupts->saved[i].sa_handler != SIG_IGN) // nohup
			sigaction(
				caught[i],
				&(struct sigaction){ .sa_handler = handle, .sa_flags = SA_RESTART },
				NULL);
	}
	return NULL;
}

void interrupts_release(struct interrupts *interrupts)
{
	for (size_t i = 0; i < ARRAY_LEN(caught); i++)
		sigaction(caught[i], &interrupts->saved[i], NULL);
	pipe_fd = -1;
	fd_release(&interrupts->fds[0]);
	fd_release(&interrupts->fds[1]);
}
