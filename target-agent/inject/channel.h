// What the library tells the agent. Any thread may call these, without the lock.
#pragma once

#include "proto/inlet.h"
#include "target-agent/inject/libc.h"

// The first call in a process dials the agent.
enum inlet_state channel_state(void);

// The numbers of names hold only in the process that this gives; not after a fork.
uint32_t channel_process(void);

// These two give the same number for the same arguments, or 0 if the agent cannot be told.
uint32_t channel_name(const char *text);
uint32_t channel_device(const char *text, enum offload_api api, bool is_gpu, uint64_t place);

// Reports a launch with the caller's stack, and gives its time; 0 if it was lost.
uint64_t channel_launch(struct offload_report *report);

// With `once`, only the first call reports, and no other returns before it has.
void channel_end(const struct offload_report *report, bool *once);
