// Child processes that carry the byte stream, or answer a question.
#pragma once

#include "sonde/buf.h"
#include "sonde/err.h"

// Runs a command with `io_fd` as its stdin and stdout. It ignores Ctrl-C, which must stop the
// collection and not the link. With `dies_with_us` it is ended if this process is killed.
MUST_USE struct err *command_start(struct str_vec *argv, int io_fd, int error_fd, bool dies_with_us,
				   pid_t *pid);

// Waits a moment for the command to leave. One that stays is ended if `end_it` says so.
void command_finish(pid_t pid, unsigned patience_ms, bool end_it);

// Runs a command to its end. Gives its exit status, or -1 if it could not be started.
int command_capture(struct str_vec *argv, struct buf *output, struct buf *errors);
