// Tries the plan's groups on the agent itself, and cuts them into parts that really run. A group
// can open and still never be scheduled, as when the NMI watchdog holds a counter.
#pragma once

#include "target-agent/part.h"

// Appends parts that together hold each event of the group. Those that cannot work have a problem.
// `first_event` is the number that samples of the group's first event carry.
void trial_split(const Pb__Plan *plan, uint32_t group, uint32_t first_event, bool for_tasks,
		 struct part_vec *parts);

// Lowers an event's wishes until it opens. Gives 0, or the reason.
int trial_settle(struct perf_event_attr *attr, pid_t tid, int cpu);

// Why an event did not open, from the errno, with the remedy. The caller frees it.
char *trial_problem(int reason);

// The attributes of an event. With a period, its samples go to an event ring.
struct perf_event_attr trial_attr(const Pb__Plan *plan, const Pb__Event *event);
