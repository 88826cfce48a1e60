// The metrics that hardware events give, and the checks that each must pass to be shown.
#pragma once

#include "host/pmu/gauge.h"

// Lists of symbols. The ratios stand in for top-down on cores that have none.
#define METRICS_RATIOS "branch_miss_rate frontend_stalls backend_stalls llc_per_kilo"
#define METRICS_LEVEL_1 "retiring frontend speculation backend smt_contention " METRICS_RATIOS
#define METRICS_LEVEL_2 \
	"light heavy fetch_latency fetch_bandwidth mispredicts machine_clears memory core"

enum metric_role {
	METRIC_PLAIN,
	METRIC_COUNT,
	METRIC_SHARE,	 // of the pipeline's slots
	METRIC_STAND_IN, // only for cores without such shares
};

struct metric {
	const char *symbol, *title, *short_title, *unit;
	enum metric_role role;
	const char *total;  // a formula over all kinds of core; NULL to have the symbol of each
	const char *parent; // of a share of level 2
	bool optional;	    // where a family lacks it, it is not missed
	double limit;	    // above this it is flagged, if it has a sentence
	const char *sentence;
};

struct measure {
	const struct metric *metric;
	const struct pmu *pmu;	// NULL unless it is of one among several kinds of core
	struct reading reading; // a percentage is from 0 to 100
	bool flagged;
};

VEC_DECLARE(measures, struct measure);

// Appends the metrics of these symbols, in the order in which they are shown.
void metrics_measure(struct gauge *gauge, const char *symbols, struct measures *measures);

// With the kind of core, as in "Retiring (P-core)". The caller frees it.
char *measure_title(const struct measure *measure);
