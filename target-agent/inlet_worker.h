// A thread that gives each process's library an inlet, and drains them all through a lane of its
// own.
#pragma once

#include "target-agent/injection.h"
#include "target-agent/worker.h"

// NULL, with errno set, if no thread can be made.
struct inlet_worker *inlet_worker_start(struct worker_context *context, uint32_t lane,
					struct injection *injection, bool paused);

void inlet_worker_set_paused(struct inlet_worker *worker, bool paused);

// As worker_join().
void inlet_worker_join(struct inlet_worker *worker);
