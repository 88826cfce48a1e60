#include "host/cli/interrupts.h"

#include "host/base/text.h"
#include "host/cli/actions.h"
#include "sonde/clock.h"
#include "sonde/io.h"

// `timeout` and some shells signal a process and then its whole group; that is one request.
#define SAME_REQUEST_NS (50 * NS_PER_MS)

static const int caught[] = { SIGINT, SIGTERM, SIGHUP };

// A handler can reach nothing but globals.
static volatile sig_atomic_t pipe_fd = -1;
static volatile uint64_t first_request_ns;
static const char *volatile farewell;

static void handle(int number)
{
	int saved_errno = errno;
	uint8_t byte = (uint8_t)number;
	uint64_t now_ns = clock_now_ns();
	if (!first_request_ns && write(pipe_fd, &byte, 1) == 1)
		first_request_ns = now_ns;
	// A closing terminal sends more than one hang-up, and none of them is impatience.
	if (now_ns - first_request_ns >= SAME_REQUEST_NS && number != SIGHUP) {
		terminal_restore();
		if (poll(&(struct pollfd){ STDERR_FILENO, POLLOUT, 0 }, 1, 0) > 0)
			io_write_all(STDERR_FILENO, farewell, strlen(farewell));
		_exit(EXIT_PARTIAL);
	}
	errno = saved_errno;
}

struct err *interrupts_catch(struct interrupts *interrupts, const char *result_dir)
{
	if (pipe2(interrupts->fds, O_CLOEXEC | O_NONBLOCK) != 0)
		return err_os(errno, "make a pipe");
	SCOPED_FREE char *dir = text_safe(result_dir);
	farewell = interrupts->farewells[0] = str_format(
		"sonde: left at once, with the raw data so far safe in %s; 'sonde command "
		"reconnect' gets the rest while the agent waits\n",
		dir);
	interrupts->farewells[1] = str_format(
		"sonde: left at once, with all the raw data safe in %s; 'sonde finalize', "
		"or the first report, will resolve it\n",
		dir);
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

void interrupts_collection_over(struct interrupts *interrupts)
{
	farewell = interrupts->farewells[1];
	pipe_fd = -1;
}

bool interrupts_were_requested(void)
{
	return first_request_ns != 0;
}

void interrupts_release(struct interrupts *interrupts)
{
	if (!interrupts->farewells[0])
		return;
	for (size_t i = 0; i < ARRAY_LEN(caught); i++)
		sigaction(caught[i], &interrupts->saved[i], NULL);
	pipe_fd = -1;
	fd_release(&interrupts->fds[0]);
	fd_release(&interrupts->fds[1]);
	ARRAY_EACH(text, interrupts->farewells)
		str_replace(text, NULL);
}
