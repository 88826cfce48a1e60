// Packs events into groups that fit their PMU's counters.
#pragma once

#include "host/pmu/event.h"
#include "proto/record.pb-c.h"

#define PLAN_MAX_EVENTS 1024

// Adds to the plan's groups, keeping neighbours in the list together where they fit. It adds the
// leaders that some events need.
MUST_USE struct err *planner_pack(const struct machine *machine, const struct events *events,
				  Pb__Plan *plan);

// A group of that one event.
Pb__Group *planner_group_create(const struct machine *machine, const struct event *event);
void planner_group_extend(Pb__Group *group, const struct event *event);

// Frees the plan's groups, clocks and watch.
void plan_deinit(Pb__Plan *plan);
