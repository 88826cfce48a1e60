// Turns an address of a module into a location of the profile and an unwind rule, once.
#pragma once

#include "host/finalize/modules.h"
#include "host/unwind/walk.h"

// Where a sample at some location counts.
struct landing {
	struct module *module;
	bool named;
};

// Set `modules`, and zero the rest.
struct sites {
	struct modules *modules;
	struct map index, rules, functions, sources;
	VEC(struct site) list;
	VEC(struct landing) landings; // by location; shorter than those, and empty for a marker
	struct source_frames frames;
};

void sites_deinit(struct sites *sites);

// `arch` is the sampled process's; the time matters only for generated code.
struct site sites_get(struct sites *sites, struct module *module, const struct arch *arch,
		      uint64_t offset, bool is_return, uint64_t time_ns);

// Counts a sample for the module that it landed in. False if it has no name.
bool sites_land(struct sites *sites, uint32_t location, uint64_t weight_ns);
