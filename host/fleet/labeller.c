#include "host/fleet/labeller.h"

#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include "host/base/text.h"
#include "host/session/turns.h"

#define STEP_BYTES (64 * KIB)
#define STDERR_TURN 4 // no file's turn is a multiple of four

uint64_t output_turn(int fd)
{
	struct stat out;
	struct stat err;
	bool apart = fstat(STDOUT_FILENO, &out) != 0 || fstat(STDERR_FILENO, &err) != 0 ||
		     out.st_dev != err.st_dev || out.st_ino != err.st_ino;
	return fd == STDERR_FILENO && apart ? STDERR_TURN : 0;
}

struct err *labeller_open(struct labeller *labeller, int turns_fd)
{
	*labeller = (struct labeller){ .outputs = { { .turn = output_turn(STDOUT_FILENO) },
						    { .turn = output_turn(STDERR_FILENO) } },
				       .turns_fd = turns_fd,
				       .stop_fd = eventfd(0, EFD_CLOEXEC) };
	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
		struct labelled *output = &labeller->outputs[fd - 1];
		int ends[2];
		output->to_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
		if (labeller->stop_fd < 0 || output->to_fd < 0 || pipe2(ends, O_CLOEXEC) != 0)
			return err_os(errno, "make a pipe");
		output->from_fd = ends[0];
		dup2(ends[1], fd);
		close(ends[1]);
	}
	return NULL;
}

static void lines_write(const struct labeller *labeller, struct labelled *output, bool all)
{
	SCOPED_BUF struct buf out = { 0 };
	size_t done = 0;
	while (done < output->line.len) {
		const uint8_t *start = output->line.at + done;
		size_t left = output->line.len - done;
		const uint8_t *end = memchr(start, '\n', MIN(left, LABELLED_LINE_MAX_BYTES + 1));
		if (!end && !all && left <= LABELLED_LINE_MAX_BYTES)
			break;
		size_t len = end ? (size_t)(end - start) : MIN(left, LABELLED_LINE_MAX_BYTES);
		buf_put_text(&out, labeller->label);
		buf_put(&out, start, len);
		buf_put(&out, "\n", 1);
		done += len + (end != NULL);
	}
	buf_consume(&output->line, done);
	if (!out.len || output->error)
		return;
	turn_await(labeller->turns_fd, output->turn);
	bool written = io_write_all(output->to_fd, out.at, out.len);
	if (!written && errno == EPIPE)
		fd_release(&output->from_fd); // the writer then learns that nobody reads
	else if (!written)
		output->error = errno;
	turn_end(labeller->turns_fd, output->turn);
}

// Only what is there by now: a process that outlives the program may write for ever.
static void rest_write(const struct labeller *labeller, struct labelled *output)
{
	int waiting = 0;
	if (ioctl(output->from_fd, FIONREAD, &waiting) == 0 && waiting > 0)
		io_read_some(output->from_fd, &output->line, (size_t)waiting);
	lines_write(labeller, output, true);
	buf_deinit(&output->line);
}

static void *labeller_run(void *argument)
{
	struct labeller *labeller = argument;
	for (bool stop = false; !stop;) {
		struct pollfd fds[] = { { labeller->outputs[0].from_fd, POLLIN, 0 },
					{ labeller->outputs[1].from_fd, POLLIN, 0 },
					{ labeller->stop_fd, POLLIN, 0 } };
		poll(fds, ARRAY_LEN(fds), -1);
		for (size_t i = 0; i < ARRAY_LEN(labeller->outputs); i++) {
			struct labelled *output = &labeller->outputs[i];
			if (fds[i].revents &&
			    io_read_some(output->from_fd, &output->line, STEP_BYTES) > 0)
				lines_write(labeller, output, false);
		}
		stop = fds[2].revents;
	}
	ARRAY_EACH(output, labeller->outputs)
		rest_write(labeller, output);
	return NULL;
}

struct err *labeller_start(struct labeller *labeller, const char *label)
{
	SCOPED_FREE char *safe = text_safe(label);
	labeller->label = str_format("%s: ", safe);
	int failure = pthread_create(&labeller->thread, NULL, labeller_run, labeller);
	if (!failure)
		return NULL;
	str_replace(&labeller->label, NULL);
	return err_os(failure, "start a thread");
}

void labeller_finish(struct labeller *labeller)
{
	if (!labeller->label)
		return;
	eventfd_write(labeller->stop_fd, 1);
	pthread_join(labeller->thread, NULL);
	str_replace(&labeller->label, NULL);
}
