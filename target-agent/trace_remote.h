// Makes system calls in a traced process that has one thread, and waits for each.
#pragma once

#include "target-agent/trace_registers.h"

struct remote {
	pid_t tid;
	struct trace_registers own; // with which it was about to make a call
};

// At the stop on entry to a call, whose registers are `own`. That call is put off.
void remote_begin(struct remote *remote);

// Leaves the thread at the stop on entry to `call`. False if it has died.
bool remote_enter(const struct remote *remote, const struct system_call *call);

// Gives the result, with an error as a negative number.
int64_t remote_call(const struct remote *remote, const struct system_call *call);

#define REMOTE_CALL(remote, kind, ...) \
	remote_call(remote, &(struct system_call){ kind, 0, { __VA_ARGS__ } })

// Once resumed, the thread makes the call that was put off.
void remote_end(struct remote *remote);

bool remote_write(const struct remote *remote, uint64_t address, const void *bytes, size_t len);
