#include "host/replay/wait_site.h"

#include <inttypes.h>

#include "host/profile/builder.h"
#include "host/replay/waits.h"

#define IN_FUTEX (UINT64_C(1) << 63)
#define SEVERAL_USERS UINT64_MAX

void wait_sites_deinit(struct wait_sites *sites)
{
	map_deinit(&sites->kernel_modules);
	map_deinit(&sites->by_stack);
	map_deinit(&sites->locks);
	map_deinit(&sites->users);
}

void wait_sites_note(struct wait_sites *sites, uint32_t pid, uint64_t address)
{
	struct map_slot *slot = map_claim(&sites->users, address, 0);
	uint64_t user = (uint64_t)pid + 1;
	slot->value = !slot->value || slot->value == user ? user : SEVERAL_USERS;
}

static bool is_in_kernel(struct wait_sites *sites, uint32_t function)
{
	const struct modules *modules = sites->modules;
	for (; sites->modules_seen < modules->all.len; sites->modules_seen++) {
		const struct module *module = modules->all.at[sites->modules_seen];
		if (module->kind == REGION(KERNEL))
			map_claim(&sites->kernel_modules, module->id, 0)->value = 1;
	}
	return map_get(&sites->kernel_modules, modules->builder->function_module.at[function], 0);
}

static bool is_scheduler(const char *name)
{
	return strstr(name, "schedule") || strstr(name, "perf_") || str_starts(name, "[");
}

// The user's part of the stack, the name of the function that sleeps above it, and IN_FUTEX.
static uint64_t stack_study(struct wait_sites *sites, uint32_t whole)
{
	const struct builder *builder = sites->modules->builder;
	uint64_t found = 0;
	uint32_t sleeper = 0;
	uint32_t stack = whole;
	for (; stack; stack = builder->stack_parent.at[stack]) {
		uint32_t function = builder_leaf_function(builder, stack);
		const char *name = builder_function_name(builder, function);
		if (!is_in_kernel(sites, function))
			break;
		found |= strstr(name, "futex") ? IN_FUTEX : 0;
		if (!sleeper && !is_scheduler(name) &&
		    builder->function_name.at[function] <= INT32_MAX)
			sleeper = builder->function_name.at[function];
	}
	return found | (uint64_t)sleeper << 32 | (stack ? stack : whole);
}

struct wait_site wait_site_of(struct wait_sites *sites, uint32_t stack, uint32_t pid,
			      uint64_t address, bool is_lock)
{
	struct map_slot *slot = map_claim(&sites->by_stack, stack, 0);
	if (!slot->value)
		slot->value = stack_study(sites, stack);
	struct wait_site site = { (uint32_t)slot->value,
				  (uint32_t)((slot->value & ~IN_FUTEX) >> 32) };
	if (!address || !(is_lock || slot->value & IN_FUTEX))
		return site;
	slot = map_claim(&sites->locks, address, pid);
	if (!slot->value) {
		SCOPED_FREE char *name =
			map_get(&sites->users, address, 0) == SEVERAL_USERS
				? str_format(LOCK_PREFIX "%#" PRIx64 " (pid %u)", address, pid)
				: str_format(LOCK_PREFIX "%#" PRIx64, address);
		slot->value = builder_string(sites->modules->builder, name);
	}
	site.object = (uint32_t)slot->value;
	return site;
}
