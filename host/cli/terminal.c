#include "host/cli/terminal.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "host/base/text.h"
#include "sonde/io.h"

#define ANSWER_MAX_BYTES 1024
#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
// Gives back the whole screen, and clears its last row.
#define RELEASE_ROW SAVE_CURSOR "\033[r\033[999;1H\033[2K" RESTORE_CURSOR

// What a fatal signal has to undo. A handler can reach nothing but globals.
static volatile sig_atomic_t row_is_reserved, silenced_fd = -1;

static void echo_set(int fd, bool on)
{
	struct termios mode;
	if (tcgetattr(fd, &mode) != 0)
		return;
	mode.c_lflag = on ? mode.c_lflag | ECHO : mode.c_lflag & ~(tcflag_t)ECHO;
	tcsetattr(fd, TCSANOW, &mode);
}

void terminal_restore(void)
{
	if (row_is_reserved && write(STDERR_FILENO, RELEASE_ROW, sizeof(RELEASE_ROW) - 1) > 0)
		row_is_reserved = false;
	if (silenced_fd >= 0)
		echo_set(silenced_fd, true);
}

void terminal_disown(struct terminal *terminal)
{
	row_is_reserved = terminal->shows_status = terminal->defers = false;
}

// The kernel does not stop a process group that nobody could continue, so Ctrl-Z stays SIGTSTP.
static void restore_and_raise(int number)
{
	// NOLINTBEGIN(bugprone-signal-handler): keeping errno is what makes a handler safe.
	int saved_errno = errno;
	sigset_t own;
	sigemptyset(&own);
	sigaddset(&own, number);
	terminal_restore();
	signal(number, SIG_DFL);
	pthread_sigmask(SIG_UNBLOCK, &own, NULL);
	raise(number);
	signal(number, restore_and_raise);
	if (silenced_fd >= 0) // the rest of the secret is still to come
		echo_set(silenced_fd, false);
	errno = saved_errno;
	// NOLINTEND(bugprone-signal-handler)
}

static struct winsize window_size(int fd)
{
	struct winsize size = { 0 };
	ioctl(fd, TIOCGWINSZ, &size);
	return size.ws_row && size.ws_col ? size : (struct winsize){ .ws_row = 24, .ws_col = 80 };
}

size_t terminal_columns(int fd)
{
	return isatty(fd) ? window_size(fd).ws_col : 0;
}

static bool is_capable(int fd)
{
	const char *type = getenv("TERM");
	return isatty(fd) && !(type && str_eq(type, "dumb"));
}

bool terminal_has_colour(int fd)
{
	const char *refusal = getenv("NO_COLOR");
	return is_capable(fd) && !(refusal && *refusal);
}

static void notes_write(void *context)
{
	const struct buf *text = context;
	io_write_all(STDERR_FILENO, text->at, text->len);
}

static void notes_step(struct terminal *terminal)
{
	async_collect(&terminal->writer);
	if (terminal->writer.is_started || !terminal->deferred.len)
		return;
	buf_deinit(&terminal->writing);
	terminal->writing = terminal->deferred;
	terminal->deferred = (struct buf){ 0 };
	async_start(&terminal->writer, notes_write, &terminal->writing);
}

void terminal_defer_notes(struct terminal *terminal, bool on)
{
	if (on == terminal->defers)
		return;
	terminal->defers = on;
	if (on) {
		async_init(&terminal->writer);
		return;
	}
	async_await(&terminal->writer);
	async_deinit(&terminal->writer);
	notes_write(&terminal->deferred);
	buf_deinit(&terminal->deferred);
	buf_deinit(&terminal->writing);
}

// The status has the screen's last row to itself, and everything else scrolls above it. So it needs
// no care from the program, which in a local run writes straight to the terminal.
static void status(struct console *console, const char *text)
{
	struct terminal *terminal = (struct terminal *)console;
	SCOPED_BUF struct buf out = { 0 };
	struct winsize size = window_size(STDERR_FILENO);
	pid_t foreground = tcgetpgrp(STDERR_FILENO);
	if (terminal->defers)
		notes_step(terminal);
	// A terminal that is held, as by Ctrl-S, must not hold up the collection.
	if (text && poll(&(struct pollfd){ STDERR_FILENO, POLLOUT, 0 }, 1, 0) <= 0)
		return;
	if (!text || !terminal->shows_status || size.ws_row < 3 ||
	    (foreground > 0 && foreground != getpgrp())) {
		buf_put_text(&out, row_is_reserved ? RELEASE_ROW : "");
		row_is_reserved = false;
	} else {
		if (!row_is_reserved || terminal->rows != size.ws_row)
			buf_format(&out, "\033[J\033D\033M" SAVE_CURSOR "\033[1;%ur" RESTORE_CURSOR,
				   size.ws_row - 1U);
		row_is_reserved = true;
		terminal->rows = size.ws_row;
		SCOPED_FREE char *safe = text_safe(text);
		SCOPED_FREE char *line = str_format("sonde: %s", safe);
		buf_format(&out, SAVE_CURSOR "\033[%u;1H\r", size.ws_row);
		text_put_fitted(&out, line, size.ws_col - 1U);
		buf_put_text(&out, "\033[K" RESTORE_CURSOR);
	}
	io_write_all(STDERR_FILENO, out.at, out.len);
}

static void message(struct terminal *terminal, const char *text)
{
	SCOPED_FREE char *safe = text_safe(text);
	if (terminal->defers) {
		buf_format(&terminal->deferred, "sonde: %s\n", safe);
		notes_step(terminal);
	} else {
		fprintf(stderr, "sonde: %s\n", safe);
	}
}

static void note(struct console *console, const char *text)
{
	struct terminal *terminal = (struct terminal *)console;
	if (!terminal->quiet || str_starts(text, "warning:"))
		message(terminal, text);
}

void terminal_error(struct terminal *terminal, const char *text)
{
	status(&terminal->console, NULL);
	message(terminal, text);
}

static int tty_open(void)
{
	return open("/dev/tty", O_RDWR | O_CLOEXEC);
}

static char *ask(struct console *console, const char *prompt, bool secret)
{
	SCOPED_FD int fd = tty_open();
	if (fd < 0)
		return NULL;
	status(console, NULL);
	if (secret) {
		silenced_fd = fd;
		echo_set(fd, false);
	}
	SCOPED_FREE char *lines = str_dup(prompt);
	for (char *rest = lines; rest;) {
		SCOPED_FREE char *safe = text_safe(strsep(&rest, "\n"));
		dprintf(fd, "%s%s", safe, rest ? "\n" : "");
	}
	SCOPED_FREE char *answer = mem_zalloc(ANSWER_MAX_BYTES, 1);
	char letter = 0;
	for (size_t len = 0; read(fd, &letter, 1) == 1 && letter != '\n';)
		if (len + 1 < ANSWER_MAX_BYTES)
			answer[len++] = letter;
	if (secret) {
		echo_set(fd, true);
		silenced_fd = -1;
		dprintf(fd, "\n");
	}
	return letter == '\n' ? MEM_TAKE(answer) : NULL;
}

void terminal_init(struct terminal *terminal, bool quiet)
{
	static const int fatal[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP };
	SCOPED_FD int tty = tty_open();
	*terminal = (struct terminal){
		.console = { note, status, tty >= 0 ? ask : NULL },
		.quiet = quiet,
		.shows_status = !quiet && is_capable(STDERR_FILENO),
	};
	ARRAY_EACH(number, fatal)
		if ((tty >= 0 || terminal->shows_status) &&
		    signal(*number, restore_and_raise) == SIG_IGN)
			signal(*number, SIG_IGN);
}
