// A run cut into equal slices of time, with what each row of a list weighs in each.
#pragma once

#include "host/profile/moments.h"
#include "host/profile/query.h"

struct slices {
	uint64_t begin_ns, end_ns, step_ns;
	size_t count;
	struct nodes rows;
	size_t lanes; // the hottest rows; one more lane, the last, is the total
	size_t metrics;
	uint64_t *weights;
};

// Lists the rows. The query must outlive slices_fill().
void slices_init(struct slices *slices, const struct profile *profile, const struct query *query,
		 size_t lanes_max);
// Before slices_fill(): puts the lanes in the order of their ranks or hosts.
void slices_sort_by_label(struct slices *slices, const struct profile *profile,
			  enum grouping grouping);
// Chooses a round step that gives no more than `count_max` slices, and weighs them.
void slices_fill(struct slices *slices, const struct profile *profile, const struct query *query,
		 size_t count_max);
void slices_deinit(struct slices *slices);

// `count` weights. `column` is 0 for CPU time, and 1 + N for the rows' event N.
static inline uint64_t *slices_of(const struct slices *slices, size_t lane, size_t column)
{
	return &slices->weights[(lane * slices->metrics + column) * slices->count];
}

static inline uint64_t slices_edge_ns(const struct slices *slices, size_t slice)
{
	return MIN(slices->begin_ns + slice * slices->step_ns, slices->end_ns);
}

// What lies a little outside the run, as the last sample may, counts for the nearest slice.
static inline size_t slices_at(const struct slices *slices, uint64_t ns)
{
	return MIN((ns - MIN(ns, slices->begin_ns)) / slices->step_ns, slices->count - 1);
}

// Gives the mean in each slice, or NAN, for each of the profile's series in turn. The caller frees.
double *slices_of_series(const struct slices *slices, const struct profile *profile);
