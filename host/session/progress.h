// What the user sees of a session while it runs.
#pragma once

#include "host/session/intake.h"
#include "host/session/session.h"

// Says how to stop a collection that has no end of its own.
void progress_begin(const struct session_setup *setup);

// `watched_ns` is how long this process has been the controller.
void progress_show(struct console *console, const struct intake *intake, bool reconnecting,
		   uint64_t watched_ns);
void progress_show_fetching(struct console *console, const struct fetcher *fetcher);
