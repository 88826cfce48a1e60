// What is left to do of a transfer that a stop cut short.
#pragma once

#include "target-agent/trace_registers.h"

// Turns `call`, which has moved that many bytes or messages, into the call that goes on with it.
// False if nothing is left, or if such a call may end early by its nature.
bool transfer_rest(struct system_call *call, uint64_t moved, pid_t tid, unsigned word_bytes);
