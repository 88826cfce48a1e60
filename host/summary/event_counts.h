// What each of a plan's events counted in the whole run, and how far that can be trusted.
#pragma once

#include "host/replay/stream.h"

struct event_count {
	char *name;
	const Pb__Group *group;
	const Pb__Event *event;
	bool opened;
	uint64_t raw, enabled_ns;
	double value;	 // scaled up to the whole time
	double coverage; // the share of that time for which it was on its PMU
	char *problem;	 // why there is no value, and the remedy; or NULL
};

VEC_DECLARE(event_counts, struct event_count);

// In the plan's order. `record` may be NULL.
void event_counts_init(struct event_counts *counts, const Pb__Plan *plan, const Pb__Counts *record);
void event_counts_deinit(struct event_counts *counts);

const struct event_count *event_counts_find(const struct event_counts *counts, const char *name);
