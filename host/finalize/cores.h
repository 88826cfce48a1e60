// How much of the time physical cores were busy. With two threads to a core, it is busy in an
// interval in which either was sampled.
#pragma once

#include "host/finalize/measured.h"
#include "host/finalize/roster.h"

// Adds "Physical Core Utilization" to the summary of one stream.
void cores_add(struct measured *run);

// The same for many streams, of which those on one host share its cores. All zeros is empty.
struct core_shares {
	VEC(struct core_share) streams;
};

// `details` are those of that metric in the member's summary.
void core_shares_add(struct core_shares *shares, const struct member *member, const json_t *summary,
		     const json_t *details);
double core_shares_percent(const struct core_shares *shares, const struct builder *builder,
			   double seconds);
void core_shares_deinit(struct core_shares *shares);
