// Where a thread waited, and for what.
#pragma once

#include "host/replay/modules.h"

struct wait_site {
	uint32_t stack;	 // without the kernel's frames, unless it has no others
	uint32_t object; // the lock, or else the kernel's function that sleeps; a string, or 0
};

// Set `modules`, and zero the rest.
struct wait_sites {
	struct modules *modules;
	struct map kernel_modules, by_stack, locks;
	struct map users; // by address: 1 + the process that has it, or a mark for several
	size_t modules_seen;
};

void wait_sites_deinit(struct wait_sites *sites);

// Give it every address first. Forked processes have their locks at the same ones, and the name of
// such a lock says whose it is.
void wait_sites_note(struct wait_sites *sites, uint32_t pid, uint64_t address);

// `address` is a lock's if `is_lock` says so, or the kernel's frames do.
struct wait_site wait_site_of(struct wait_sites *sites, uint32_t stack, uint32_t pid,
			      uint64_t address, bool is_lock);
