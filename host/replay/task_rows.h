// Pairs the launches of computing tasks with their ends, and fills the profile's table of them.
#pragma once

#include "host/replay/hits.h"
#include "proto/extra.h"

struct task_rows *task_rows_create(const struct stream *stream, struct builder *builder);

// A launch comes before its end.
void task_rows_add(struct task_rows *rows, const struct unwound_item *item,
		   const struct extra *extra);

// Once the stacks are named. It frees `rows`.
void task_rows_finish(struct task_rows *rows);
