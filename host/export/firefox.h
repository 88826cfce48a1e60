// The Firefox Profiler's processed format, in version 54. Its reader upgrades older versions.
#pragma once

#include "host/export/export.h"
#include "host/export/tracks.h"

enum firefox_category {
	CATEGORY_OTHER,
	CATEGORY_USER,
	CATEGORY_KERNEL,
};

#define TASK_MARKER "task"

// Appends the tables of one element of "threads", each with a comma after it. A resource's `lib` is
// a module's number. `stacks` has a 0 for each node of the tree, before and after.
void firefox_thread_put(const struct report_request *request, const struct tracks *tracks,
			const struct track *track, uint32_t *stacks, struct buf *out);
