// How far a change between two measurements can be trusted.
#pragma once

#include "sonde/base.h"

// Of one or more runs. All zeros is 0 in every run.
struct estimate {
	double value, variance; // the mean, and its variance from sampling alone
	double mean_square;
	size_t runs;
};

// Adds one of `runs` runs. Those that are never added count as 0.
void estimate_add(struct estimate *estimate, size_t runs, double value, double variance);

struct tolerance {
	double z;	// how many standard deviations of sampling the interval spans, each way
	double drift;	// the share by which equal runs may differ beyond sampling, at least
	double scatter; // scatter_of_ratio() of the upper quartile of the rows
};

// The bounds of new / base. `high` is infinite where the base may be nothing.
struct interval {
	double low, high;
};

// Wide enough for all of `count` intervals together to hold with 99% confidence.
struct tolerance tolerance_for(size_t count, double drift);

// The standard error of log(new / base) that the runs surely show beyond sampling.
double scatter_of_ratio(struct estimate base, struct estimate now);

struct interval interval_of_ratio(struct estimate base, struct estimate now,
				  struct tolerance tolerance);
