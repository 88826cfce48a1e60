// What sonde knows of a family of cores: its counters, its events, and the formulas on them.
#pragma once

#include "host/pmu/machine.h"

// Events between two samples, at the default interval. They are primes, so as to miss any loop's
// step, and give a few thousand samples a second where the event is as common as it gets.
#define PERIOD_SLOTS 4000037
#define PERIOD_CYCLES 2000003
#define PERIOD_MISSES 100003
#define PERIOD_RARE 25013
#define PERIOD_NONE 0 // it can only be counted

enum definition_flag {
	// Any other event that counts nothing in a whole run is taken for one that does not work.
	MAY_BE_ZERO = 1,
	WITH_SMT = 2,
	WITHOUT_SMT = 4,
};

// An event, or a formula on other symbols. Several rows of one symbol are alternatives, of which
// the first that can be measured is taken. They hide that symbol's rows in a base family.
struct definition {
	const char *symbol;
	const char *text;  // a formula; or the event's terms, its sysfs alias or its generic name
	const char *event; // the vendor's name; NULL in a formula
	uint32_t period;
	unsigned flags;
};

#define COUNTERS_GENERAL 0xffffU
#define COUNTER_FIXED(number) (0x10000U << (number))
#define COUNTER_PAIR 0x80000000U // it takes a second general counter

// Events whose config, under `mask`, is from `first` to `last` can use only these counters.
struct counter_rule {
	uint64_t mask, first, last;
	uint32_t counters;
};

struct family {
	const char *name;
	const struct family *base;
	const struct definition *definitions; // these two end with zeros, or are NULL
	const struct counter_rule *rules;
	unsigned counters, counters_without_smt; // general ones; the second is 0 if it is the same
};

extern const struct family family_generic;
extern const struct family family_intel, family_skylake, family_icelake, family_golden_cove,
	family_gracemont;
extern const struct family family_zen, family_zen4, family_zen5;
extern const struct family family_arm, family_neoverse_n1, family_neoverse_v1,
	family_neoverse_n2_early, family_neoverse_n2, family_neoverse_v2;

// Sets a core PMU's family, library names and counters.
void family_assign(const struct machine *machine, struct pmu *pmu, bool hybrid);

// The first row of a symbol, which its alternatives follow; NULL if there is none.
const struct definition *family_symbol(const struct family *family, const char *symbol);

VEC_DECLARE(definitions, const struct definition *);

// The events that are not hidden, in the order in which they are best grouped.
void family_events(const struct family *family, struct definitions *events);
