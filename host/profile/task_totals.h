// The computing tasks that pass a query, summed by its groups.
#pragma once

#include "host/profile/query.h"

#define TASKS_DIFFER UINT32_MAX

// A task that a range of time cuts has the time within it, and is whole in all else.
struct task_total {
	struct subject subject;
	uint64_t ns, count, bytes;
	uint64_t failed, untimed; // of `count`; the rest is only of those that have times
	uint64_t whole_ns, shortest_ns, longest_ns;
	uint64_t queued_ns;		 // the sum of the times from being enqueued to starting
	uint64_t moved_bytes, moving_ns; // of those that have bytes
	uint32_t kind, device, sizes;	 // an enum task_kind and two strings, or TASKS_DIFFER
};

VEC_DECLARE(task_totals, struct task_total);

// The longest first. Without groups, by computing task. The caller frees the vector.
void task_totals_find(struct task_totals *totals, const struct profile *profile,
		      const struct query *query);

const char *task_kind_name(enum task_kind kind);

static inline bool task_is_timed(const Pb__Profile *table, size_t task)
{
	return table->task_state[task] == TASK_DONE || task_length_ns(table, task);
}
