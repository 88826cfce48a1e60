// "Physical Core Utilization" of many streams, of which those on one host share its cores.
#pragma once

#include "host/summary/cores.h"
#include "host/whole/roster.h"

// All zeros is empty.
struct core_shares {
	VEC(struct core_share) streams;
};

// `details` are those of that metric in the member's summary.
void core_shares_add(struct core_shares *shares, const struct member *member, const json_t *summary,
		     const json_t *details);
double core_shares_percent(const struct core_shares *shares, const struct builder *builder,
			   double seconds);
void core_shares_deinit(struct core_shares *shares);
