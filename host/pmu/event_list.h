// The lists of `-knob event-config`: "EVENT[:sa=PERIOD][:u|:k][:p],...".
#pragma once

#include "host/pmu/event.h"
#include "sonde/buf.h"

#define EVENT_LIST_MAX 64

// What can be refused without a target.
MUST_USE struct err *event_list_check(const char *list);

// Whether the target's tracepoints are needed to read it.
bool event_list_has_tracepoints(const char *list);

// Default periods are multiplied by `stretch`.
MUST_USE struct err *event_list_read(const struct machine *machine, const char *list,
				     double stretch, struct events *events);

// A period at another sampling interval.
uint64_t period_stretch(uint64_t period, double stretch);
