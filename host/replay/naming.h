// Turns the sites in a profile's stacks into locations, with their functions and source lines.
#pragma once

#include "host/replay/sites.h"

// Until they are named, stacks hold sites with this bit in place of locations.
#define STACK_HOLDS_SITE (UINT32_C(1) << 31)

// The samples whose innermost frame is one site.
struct landing {
	uint64_t samples, ns;
};

VEC_DECLARE(landings, struct landing);

// `landings` goes by site, and may be shorter than those. Gives how many samples have no name.
uint64_t naming_run(struct modules *modules, const struct sites *sites,
		    const struct landings *landings);
