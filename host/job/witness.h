// Tells a signal that was sent to this process alone from one that its whole group, or every
// process of its job, was sent. Nothing in a signal says which it is, so a child waits for it too.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// All zeros is none, which sees nothing.
struct witness {
	pid_t pid;
	int fd;
};

// One `outside` this process group sees only what is sent to every process. False with errno set.
bool witness_start(struct witness *witness, bool outside);
void witness_stop(struct witness *witness);

// For a signal that this process has just taken. It waits a moment for a sender that goes from one
// process to the next.
bool witness_saw(const struct witness *witness, int number);

// For a repeat of a signal that it saw, which may have been one with the first to the witness, as
// when `timeout` signals a process and then its group.
void witness_forget(const struct witness *witness, int number);
