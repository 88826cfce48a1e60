// The analyses, and the plans that they make from a target's facts.
#pragma once

#include "host/analysis/knobs.h"
#include "proto/facts.h"

struct analysis {
	const char *name;
	const char *suffix; // of a result folder's name
	const char *help;
	// A pure function, so that any target's plan can be tested from its saved facts. Whatever
	// falls short of the knobs' wishes gets a line in `notes`.
	struct err *(*plan)(struct facts facts, const struct knobs *knobs, Pb__Plan *plan,
			    struct str_vec *notes);
};

extern const struct analysis analysis_hotspots;

MUST_USE struct err *analysis_find(const char *name, const struct analysis **analysis);

// NULL past the last.
const struct analysis *analysis_at(size_t index);
