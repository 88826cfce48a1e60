// A value over time, as spans that are in order and do not overlap. Times are since the start.
#pragma once

#include "sonde/vec.h"

struct span {
	uint64_t from_ns, to_ns;
	double value;
};

VEC_DECLARE(spans, struct span);

void spans_deinit(struct spans *spans);

// Appends a span, or adds to the last one if that has the same times. One that is empty, or begins
// before the last one's end, is dropped.
void spans_add(struct spans *spans, struct span span);

// Makes spans of value 1, which may overlap and be in any order, into their union.
void spans_unite(struct spans *spans);

// Moves what exceeds `most` to the time just before, as far as that has room. This is for a counter
// of busy time that grows only when a long job ends.
void spans_spread(struct spans *spans, double most);

// The integral of the value, in seconds, over the time within `mask`; and that time.
struct exposure {
	double integral, seconds, peak;
};

struct exposure spans_expose(const struct spans *spans, const struct spans *mask);

// 0 between spans.
double spans_value_at(const struct spans *spans, uint64_t time_ns);

// Walks through several at once, in steps over which none of them changes.
struct spans_walk {
	VEC(const struct spans *) all; // the caller pushes these first
	struct u64_vec places;
	VEC(double) values; // of each, in this step
	uint64_t from_ns, to_ns;
};

bool spans_walk_next(struct spans_walk *walk);
void spans_walk_deinit(struct spans_walk *walk);
