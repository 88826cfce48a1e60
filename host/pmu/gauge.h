// Works out a family's symbols from what its events counted.
#pragma once

#include "host/pmu/family.h"

// Of two alternatives that are both missing, the later kind here is the one to tell of.
enum lack {
	LACK_NONE,
	LACK_FORMULA, // the family has no such symbol
	LACK_EVENT,   // it was not in the plan
	LACK_COUNT,   // it was, and gave nothing that can be trusted
};

struct reading {
	double value;
	double coverage; // the least share of the time for which one of its events was on the PMU
	enum lack lack;
	const char *reason; // with the remedy; it lasts as long as the gauge
};

struct gauge_use {
	const struct pmu *pmu;
	const struct definition *event;
};

struct gauge {
	const struct machine *machine;
	struct reading (*read)(struct gauge *gauge, struct gauge_use use);
	void *context;
	unsigned unused_kinds;	     // a bit for each kind of core that is to be left out
	double seconds, cpu_seconds; // the symbols of these names
	VEC(struct gauge_use) used;  // the events behind all readings so far
	struct str_vec reasons;
};

void gauge_deinit(struct gauge *gauge);

PRINTF_LIKE(3, 4)
struct reading gauge_lack(struct gauge *gauge, enum lack lack, const char *format, ...);

struct reading gauge_symbol(struct gauge *gauge, const struct pmu *pmu, const char *symbol);

// Each of the formula's symbols is summed over the kinds of core.
struct reading gauge_total(struct gauge *gauge, const char *formula);
