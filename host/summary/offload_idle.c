// What the host did while no device worked.
#include <fnmatch.h>

#include "host/profile/builder.h"
#include "host/summary/offload.h"
#include "host/summary/ranking.h"
#include "sonde/clock.h"

// The libraries in which the threads of an OpenCL device that is the CPU begin, or run kernels.
static const char *const device_paths[] = { "*/libpocl*", "*/pocl/*", "*/libcpu_device*",
					    "*/libtask_executor*" };
static const char *const system_modules[] = { "libc[.-]*", "ld-*", "libpthread[.-]*",
					      "libtbb*",   "[[]*", "" };

enum owner {
	OWNER_UNKNOWN,
	OWNER_PROGRAM,
	OWNER_DEVICE,
};

static enum owner module_owner(const struct builder *builder, size_t module)
{
	ARRAY_EACH(pattern, device_paths)
		if (!fnmatch(*pattern, builder_text(builder, builder->module_path.at[module]), 0))
			return OWNER_DEVICE;
	ARRAY_EACH(pattern, system_modules)
		if (!fnmatch(*pattern, builder_text(builder, builder->module_name.at[module]), 0))
			return OWNER_UNKNOWN;
	return OWNER_PROGRAM;
}

// For each stack, the owner of its outermost frame that has one. The caller frees it.
static uint8_t *stack_owners(const struct builder *builder)
{
	SCOPED_FREE uint8_t *modules = mem_zalloc(builder->module_name.len, 1);
	uint8_t *stacks = mem_zalloc(builder->stack_parent.len, 1);
	for (size_t i = 0; i < builder->module_name.len; i++)
		modules[i] = (uint8_t)module_owner(builder, i);
	for (uint32_t i = 1; i < builder->stack_parent.len; i++) {
		uint8_t outer = stacks[builder->stack_parent.at[i]];
		stacks[i] = outer ? outer
				  : modules[builder->function_module
						    .at[builder_leaf_function(builder, i)]];
	}
	return stacks;
}

// Whether each thread is a device's, by most of its samples. The caller frees it.
static bool *device_threads(const struct builder *builder)
{
	SCOPED_FREE uint8_t *owners = stack_owners(builder);
	SCOPED_FREE int64_t *votes = mem_zalloc(builder->thread_pid.len, sizeof(*votes));
	bool *threads = mem_zalloc(builder->thread_pid.len, sizeof(*threads));
	for (size_t i = 0; i < builder->sample_stack.len; i++) {
		uint8_t owner = owners[builder->sample_stack.at[i]];
		votes[builder->thread_track.at[builder->sample_thread.at[i]]] +=
			(owner == OWNER_DEVICE) - (owner == OWNER_PROGRAM);
	}
	for (size_t i = 0; i < builder->thread_pid.len; i++)
		threads[i] = votes[builder->thread_track.at[i]] > 0 &&
			     builder->thread_pid.at[i] != builder->thread_tid.at[i];
	return threads;
}

void offload_idle_add(struct offload *offload)
{
	const struct builder *builder = offload->findings->builder;
	SCOPED_FREE bool *is_device = device_threads(builder);
	SCOPED(ranking_deinit) struct ranking functions = { 0 };
	uint64_t device_ns = 0;
	uint64_t idle_ns = 0;
	for (size_t i = 0; i < builder->sample_stack.len; i++) {
		uint64_t time_ns = builder->sample_time_us.at[i] * NS_PER_US;
		uint64_t weight_ns = builder->sample_weight_ns.at[i];
		uint32_t function = builder_leaf_function(builder, builder->sample_stack.at[i]);
		if (is_device[builder->sample_thread.at[i]]) {
			device_ns += weight_ns;
			continue;
		}
		// Time that was only counted has no place on the timeline.
		if (builder->function_kind.at[function] == FUNCTION_UNSAMPLED) {
			ledger_add(offload->ledger, "unplaced_cpu_s", ns_to_s(weight_ns));
			continue;
		}
		double share = spans_value_at(&offload->measured, time_ns) *
			       (1 - spans_value_at(&offload->busy, time_ns));
		weight_ns = (uint64_t)MIN(MAX(share, 0) * (double)weight_ns, 1e18);
		idle_ns += weight_ns;
		if (weight_ns)
			ranking_add(&functions, function, 0, weight_ns, 0);
	}
	ranking_finish(&functions);
	for (size_t i = 0; i < MIN(functions.ranks.len, OFFLOAD_ROWS_KEPT); i++) {
		const struct rank *rank = &functions.ranks.at[i];
		ledger_add(ledger_row(offload->ledger, "idle_hotspots", "name",
				      builder_function_name(builder, rank->key), "module",
				      builder_function_module(builder, rank->key), NULL),
			   "cpu_s", ns_to_s(rank->ns));
	}
	ledger_add(offload->ledger, "idle_cpu_s", ns_to_s(idle_ns));
	if (device_ns)
		ledger_add(offload->ledger, "device_cpu_s", ns_to_s(device_ns));
}
