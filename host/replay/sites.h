// Gives each distinct address of a module a number and an unwind rule. Any thread may call these.
#pragma once

#include "host/replay/modules.h"
#include "host/unwind/unwind.h"

// Sites that stand for no code. In a `struct site`, the location is such a number or a place's.
enum {
	SITE_JOINED = LOCATION_GAP,
	SITE_TRUNCATED,
	SITE_NOWHERE,
	SITE_FIRST_PLACE,
};

// All that is needed to name a site later.
struct place {
	struct site site;
	struct module *module;
	const struct jit_entry *entry; // may be NULL
	uint64_t address;	       // within its instruction
	bool in_binary;		       // `address` is a link-time one
};

// Set the first, and zero the rest.
struct sites {
	const struct kernel_layout *kernel_layout;
	pthread_mutex_t lock;
	VEC(struct place *) blocks;
	size_t places;
};

#define SITES_BLOCK_PLACES 1024

void sites_deinit(struct sites *sites);

// By number, less SITE_FIRST_PLACE; only while no thread adds any.
static inline const struct place *sites_place(const struct sites *sites, size_t place)
{
	return &sites->blocks.at[place / SITES_BLOCK_PLACES][place % SITES_BLOCK_PLACES];
}

struct code_address {
	struct module *module;
	uint64_t offset;
	bool is_return;
};

// `arch` is the sampled process's; the time matters only for generated code.
struct site sites_get(struct sites *sites, struct code_address code, const struct arch *arch,
		      uint64_t time_ns);

// The number of the function that a direct call before a return address names, or SITE_JOINED.
uint32_t sites_callee(struct sites *sites, struct code_address code, const struct arch *arch);

struct code_source sites_source(struct code_address code, uint64_t time_ns);

// Whether the code is in main, or in a C library's function that starts a thread.
bool sites_is_origin(struct code_address code);
