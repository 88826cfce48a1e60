// How far a change between two measurements can be trusted.
#pragma once

#include "sonde/base.h"

struct estimate {
	double value, variance; // the second is that of sampling alone
};

struct tolerance {
	double z;     // how many standard deviations of sampling the interval spans, each way
	double drift; // the share by which equal runs may differ, beyond sampling
};

// The bounds of new / base. `high` is infinite where the base may be nothing.
struct interval {
	double low, high;
};

// Wide enough for all of `count` intervals together to hold with 99% confidence.
struct tolerance tolerance_for(size_t count, double drift);

struct interval interval_of_ratio(struct estimate base, struct estimate now,
				  struct tolerance tolerance);
