// Builds a profile's tables, storing each string, function and stack once.
#pragma once

#include "host/profile/profile.h"
#include "host/profile/stack_index.h"
#include "sonde/buf.h"
#include "sonde/map.h"

struct builder {
	struct buf strings;
	struct u64_vec inputs;
	struct u32_vec module_name, module_path, module_stored;
	struct u32_vec function_name, function_full, function_file, function_module, function_kind;
	struct u64_vec function_start;
	struct u32_vec function_line, source_path, source_digest;
	struct u64_vec source_built_ns;
	struct u32_vec location_function, location_file, location_line, location_outer;
	struct u64_vec location_address;
	struct u32_vec stack_parent, stack_location;
	struct u32_vec stack_first_child; // the other children are in `stack_index`
	struct u32_vec thread_pid, thread_tid, thread_name, thread_process, thread_track;
	struct u32_vec sample_stack, sample_thread, sample_cpu;
	struct u64_vec sample_time_us, sample_weight_ns;
	struct u32_vec event_name, event_unit;
	struct u32_vec hit_event, hit_stack, hit_thread, hit_cpu, hit_object, hit_estimated;
	struct u64_vec hit_time_us, hit_weight;
	struct u32_vec series_name, series_unit, point_series;
	struct u64_vec point_time_us;
	VEC(double) point_value;
	struct u32_vec task_name, task_kind, task_device, task_queue, task_thread, task_stack;
	struct u64_vec task_queued_ns, task_start_ns, task_end_ns, task_bytes;
	struct u32_vec task_sizes, task_state;
	struct u32_vec device_name, device_api, device_is_gpu, device_stream;
	struct u32_vec stream_number, stream_host, stream_rank, stream_role, stream_state;
	struct u64_vec stream_start_us, stream_end_us, stream_clock_ns;
	struct u32_vec thread_stream, series_stream, location_module;
	struct map named_index, string_index, function_index, thread_index;
	struct stack_index stack_index;
};

struct function_info {
	const char *name, *full, *file; // `file` may be NULL
	uint32_t module, line;
	uint64_t start; // 0 for an inlined copy or a clone, which joins the function of its name
	enum function_kind kind;
};

// Module 0, function 0 and location 0 exist from the start, and have no names.
void builder_init(struct builder *builder);
void builder_deinit(struct builder *builder);

uint32_t builder_string(struct builder *builder, const char *text);
uint32_t builder_module(struct builder *builder, const char *name, const char *path,
			const char *stored);
uint32_t builder_function(struct builder *builder, const struct function_info *info);
void builder_source(struct builder *builder, const char *path, uint64_t built_ns,
		    const char *digest);
uint32_t builder_location(struct builder *builder, uint32_t function, const char *file,
			  uint32_t line, uint64_t address, uint32_t outer);
uint32_t builder_stack(struct builder *builder, uint32_t parent, uint32_t location);

// Always adds a row, which is its own track. The names are strings.
uint32_t builder_thread_row(struct builder *builder, uint32_t pid, uint32_t tid, uint32_t name,
			    uint32_t process);

// The row of a thread under these names; see thread_tracks.h.
uint32_t builder_thread(struct builder *builder, uint32_t pid, uint32_t tid, const char *name,
			const char *process);

void builder_sample(struct builder *builder, uint32_t stack, uint32_t thread, uint32_t cpu,
		    uint64_t time_us, uint64_t weight_ns);

struct hit {
	uint32_t event, stack, thread, cpu;
	uint32_t object; // a string, or 0
	uint64_t time_us, weight;
	bool is_estimated;
};

// These two give the same number again for the same name.
uint32_t builder_event(struct builder *builder, const char *name, enum event_unit unit);
uint32_t builder_series(struct builder *builder, const char *name, const char *unit);

void builder_hit(struct builder *builder, const struct hit *hit);
void builder_point(struct builder *builder, uint32_t series, uint64_t time_us, double value);

// Each call adds one: two cards may have one name.
uint32_t builder_device(struct builder *builder, const char *name, const char *api, bool is_gpu);

struct task {
	uint32_t name, sizes; // strings
	enum task_kind kind;
	enum task_state state;
	uint32_t device, queue, thread, stack;
	uint64_t queued_ns, start_ns, end_ns; // since the start
	uint64_t bytes;
};

void builder_task(struct builder *builder, const struct task *task);

struct stream_info {
	const char *host;
	uint32_t number, rank;
	enum stream_role role;
	enum stream_state state;
	uint64_t start_us, end_us, clock_ns;
};

// What a summary of one stream says of it. The host's name is the summary's.
struct stream_info stream_info_of(const json_t *summary);

// Describes the stream of all threads, series and devices that were added since the last such call.
void builder_stream(struct builder *builder, const struct stream_info *info);

// A view of its tables, until they change.
void builder_lend(const struct builder *builder, Pb__Profile *table);

// Appends the profile's stored form. If no stream is described, there is one, as the summary says.
// It frees each column as it goes, so that a large profile is never in memory twice.
void builder_drain(struct builder *builder, const json_t *summary, struct buf *out);

// These read back what it holds.
static inline const char *builder_text(const struct builder *builder, uint32_t string)
{
	return (const char *)builder->strings.at + string;
}

static inline const char *builder_function_name(const struct builder *builder, size_t function)
{
	return builder_text(builder, builder->function_name.at[function]);
}

static inline const char *builder_function_module(const struct builder *builder, size_t function)
{
	return builder_text(builder,
			    builder->module_name.at[builder->function_module.at[function]]);
}

static inline uint32_t builder_leaf_function(const struct builder *builder, uint32_t stack)
{
	return builder->location_function.at[builder->stack_location.at[stack]];
}
