// Carries out a plan's Watch. It has a thread of its own, since a driver may be slow to answer.
#pragma once

#include "target-agent/family.h"
#include "target-agent/outbox.h"

// Call it while a launched program still waits, and before other threads start. `family` and
// `outbox` must last until watch_stop(). It gives NULL, and warns, if it cannot start.
struct watch *watch_start(const Pb__Watch *plan, struct family *family, struct outbox *outbox);

// Takes a last reading, and frees the watch, which may be NULL.
void watch_stop(struct watch *watch);
