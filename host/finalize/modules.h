// The modules of one stream: turns a region and an offset into a location and an unwind rule.
#pragma once

#include "host/finalize/stream.h"
#include "host/profile/builder.h"
#include "host/result/receipt.h"
#include "host/unwind/rule_finder.h"
#include "host/unwind/walk.h"

struct module {
	uint32_t id; // in the profile
	region_kind kind;
	char *name, *path;
	char *problem; // why it has no names at all, or NULL
	struct binary binary;
	struct rule_finder rules;
	struct map
		functions; // of the profile, by the address of their symbol's name and their start
	uint64_t unnamed_ns;
};

struct modules {
	const struct result *result;
	const struct receipt *receipt;
	const struct stream *stream;
	struct builder *builder;
	VEC(struct module *) all;
	struct map by_region, by_identity;
	struct map sites, rules;
	VEC(struct site) site_list;
	VEC(struct module *) unnamed_in; // by location: its module, if it has no name
};

void modules_deinit(struct modules *modules);

struct module *modules_find(struct modules *modules, const struct decoded_region *region);

// `arch` is the sampled process's.
struct site modules_site(struct modules *modules, struct module *module, const struct arch *arch,
			 uint64_t offset, bool is_return);

// A location that stands for no code, such as "[truncated]".
uint32_t modules_marker(struct modules *modules, const char *name, const char *module,
			enum function_kind kind);
