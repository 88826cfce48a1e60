// The parts of the two GPU analyses' summary. Each writes to a ledger: see docs/devices.md.
#pragma once

#include "host/summary/activity.h"
#include "host/summary/ledger.h"
#include "host/summary/sections.h"

#define OFFLOAD_ROWS_KEPT 100 // of a list, so that the merge of several has the right first ten

// All but the spans and the activity is borrowed.
struct offload {
	json_t *summary, *ledger;
	const struct findings *findings;
	const char *host;
	struct activity activity;
	struct spans unpaused;
	struct spans measured; // when it is known whether a device worked; empty if never
	struct spans busy;     // the share of the time that one did
};

// Counts and lists the tasks. If any has times, they give `measured` and `busy`.
void offload_tasks_add(struct offload *offload);

// Lists engines, processes and gauges, and adds them to the profile's series.
void offload_engines_add(struct offload *offload);

// Gives `measured` and `busy` from the engines, as far as they are known.
void offload_estimate(struct offload *offload);

// CPU time by function while no device worked.
void offload_idle_add(struct offload *offload);

// Says what could not be measured, and why.
void offload_absences_add(struct offload *offload);
