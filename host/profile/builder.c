#include "host/profile/builder.h"

#include "host/profile/image.h"
#include "sonde/digest.h"

// clang-format off
#define EACH_COLUMN(X) \
	X(inputs) X(module_name) X(module_path) X(module_stored) \
	X(function_name) X(function_full) X(function_file) X(function_module) X(function_kind) \
	X(function_start) X(function_line) X(source_path) X(source_digest) X(source_built_ns) \
	X(location_function) X(location_file) X(location_line) X(location_outer) X(location_address) \
	X(stack_parent) X(stack_location) \
	X(thread_pid) X(thread_tid) X(thread_name) X(thread_process) X(thread_track) \
	X(sample_stack) X(sample_thread) X(sample_cpu) X(sample_time_us) X(sample_weight_ns) \
	X(event_name) X(event_unit) X(hit_event) X(hit_stack) X(hit_thread) X(hit_cpu) X(hit_object) \
	X(hit_time_us) X(hit_weight) X(hit_estimated) X(series_name) X(series_unit) \
	X(point_series) X(point_time_us) X(point_value) \
	X(task_name) X(task_kind) X(task_device) X(task_queue) X(task_thread) X(task_stack) \
	X(task_queued_ns) X(task_start_ns) X(task_end_ns) X(task_bytes) \
	X(task_sizes) X(task_state) X(device_name) X(device_api) X(device_is_gpu) X(device_stream) \
	X(stream_number) X(stream_host) X(stream_rank) X(stream_role) X(stream_state) \
	X(stream_start_us) X(stream_end_us) X(stream_clock_ns) \
	X(thread_stream) X(series_stream) X(location_module)
// clang-format on

void builder_init(struct builder *builder)
{
	*builder = (struct builder){ 0 };
	buf_put(&builder->strings, "", 1);
	builder_module(builder, "", "", "");
	builder_function(builder, &(struct function_info){ .name = "", .full = "" });
	builder_location(builder, 0, NULL, 0, 0, 0);
	VEC_PUSH(&builder->stack_parent, 0);
	VEC_PUSH(&builder->stack_location, 0);
	VEC_PUSH(&builder->stack_first_child, 0);
}

void builder_deinit(struct builder *builder)
{
#define COLUMN_FREE(name) free(builder->name.at);
	EACH_COLUMN(COLUMN_FREE)
	VEC_FREE(&builder->stack_first_child);
	buf_deinit(&builder->strings);
	map_deinit(&builder->named_index);
	map_deinit(&builder->string_index);
	map_deinit(&builder->function_index);
	stack_index_deinit(&builder->stack_index);
	map_deinit(&builder->thread_index);
}

uint32_t builder_string(struct builder *builder, const char *text)
{
	size_t len = text ? strlen(text) : 0;
	if (!len || builder->strings.len + len >= UINT32_MAX)
		return 0;
	XXH128_hash_t hash = XXH3_128bits(text, len);
	struct map_slot *slot = map_claim(&builder->string_index, hash.high64, hash.low64);
	if (!slot->value) {
		slot->value = builder->strings.len;
		buf_put(&builder->strings, text, len + 1);
	}
	return (uint32_t)slot->value;
}

uint32_t builder_module(struct builder *builder, const char *name, const char *path,
			const char *stored)
{
	VEC_PUSH(&builder->module_name, builder_string(builder, name));
	VEC_PUSH(&builder->module_path, builder_string(builder, path));
	return (uint32_t)VEC_PUSH(&builder->module_stored, builder_string(builder, stored));
}

// Static functions and closures may share a name. Their places in the source tell them apart, or
// else their starts.
static bool is_same_function(const struct builder *builder, uint32_t function, uint32_t file,
			     const struct function_info *info)
{
	uint32_t known_file = builder->function_file.at[function];
	uint32_t known_line = builder->function_line.at[function];
	uint64_t known_start = builder->function_start.at[function];
	if (info->start && info->start == known_start)
		return true;
	if (!file || !known_file)
		return !info->start || !known_start;
	return file == known_file && (!info->line || !known_line || info->line == known_line);
}

uint32_t builder_function(struct builder *builder, const struct function_info *info)
{
	uint32_t full = builder_string(builder, info->full);
	uint32_t file = builder_string(builder, info->file);
	for (uint64_t namesake = 0;; namesake++) {
		struct map_slot *slot = map_claim(&builder->function_index,
						  (uint64_t)info->module << 32 | full, namesake);
		if (!slot->value) {
			VEC_PUSH(&builder->function_name, builder_string(builder, info->name));
			VEC_PUSH(&builder->function_full, full);
			VEC_PUSH(&builder->function_file, file);
			VEC_PUSH(&builder->function_module, info->module);
			VEC_PUSH(&builder->function_kind, info->kind);
			VEC_PUSH(&builder->function_line, info->line);
			slot->value = 1 + VEC_PUSH(&builder->function_start, info->start);
		}
		uint32_t function = (uint32_t)slot->value - 1;
		if (!is_same_function(builder, function, file, info))
			continue;
		if (!builder->function_start.at[function])
			builder->function_start.at[function] = info->start;
		if (!builder->function_file.at[function]) {
			builder->function_file.at[function] = file;
			builder->function_line.at[function] = info->line;
		}
		return function;
	}
}

void builder_source(struct builder *builder, const char *path, uint64_t built_ns,
		    const char *digest)
{
	VEC_PUSH(&builder->source_path, builder_string(builder, path));
	VEC_PUSH(&builder->source_digest, builder_string(builder, digest));
	VEC_PUSH(&builder->source_built_ns, built_ns);
}

uint32_t builder_location(struct builder *builder, uint32_t function, const char *file,
			  uint32_t line, uint64_t address, uint32_t outer)
{
	VEC_PUSH(&builder->location_function, function);
	VEC_PUSH(&builder->location_file, builder_string(builder, file));
	VEC_PUSH(&builder->location_line, line);
	VEC_PUSH(&builder->location_outer, outer);
	return (uint32_t)VEC_PUSH(&builder->location_address, address);
}

static uint32_t stack_add(struct builder *builder, uint32_t parent, uint32_t location)
{
	VEC_PUSH(&builder->stack_parent, parent);
	VEC_PUSH(&builder->stack_first_child, 0);
	return (uint32_t)VEC_PUSH(&builder->stack_location, location);
}

// Most frames only ever have one callee, and then need no hashing.
uint32_t builder_stack(struct builder *builder, uint32_t parent, uint32_t location)
{
	uint32_t first = builder->stack_first_child.at[parent];
	if (!first) {
		first = stack_add(builder, parent, location);
		builder->stack_first_child.at[parent] = first;
	}
	if (builder->stack_location.at[first] == location)
		return first;
	uint32_t *stack = stack_index_claim(&builder->stack_index, builder->stack_parent.at,
					    builder->stack_location.at, parent, location);
	if (!*stack)
		*stack = stack_add(builder, parent, location);
	return *stack;
}

uint32_t builder_thread_row(struct builder *builder, uint32_t pid, uint32_t tid, uint32_t name,
			    uint32_t process)
{
	uint32_t row = (uint32_t)VEC_PUSH(&builder->thread_pid, pid);
	VEC_PUSH(&builder->thread_tid, tid);
	VEC_PUSH(&builder->thread_name, name);
	VEC_PUSH(&builder->thread_process, process);
	VEC_PUSH(&builder->thread_stream, (uint32_t)builder->stream_number.len);
	VEC_PUSH(&builder->thread_track, row);
	return row;
}

uint32_t builder_thread(struct builder *builder, uint32_t pid, uint32_t tid, const char *name,
			const char *process)
{
	uint32_t key[] = { builder_string(builder, process), builder_string(builder, name),
			   (uint32_t)builder->stream_number.len };
	struct map_slot *slot = map_claim(&builder->thread_index, (uint64_t)pid << 32 | tid,
					  XXH3_64bits(key, sizeof(key)));
	if (!slot->value)
		slot->value = 1 + builder_thread_row(builder, pid, tid, key[1], key[0]);
	return (uint32_t)slot->value - 1;
}

void builder_sample(struct builder *builder, uint32_t stack, uint32_t thread, uint32_t cpu,
		    uint64_t time_us, uint64_t weight_ns)
{
	VEC_PUSH(&builder->sample_stack, stack);
	VEC_PUSH(&builder->sample_thread, thread);
	VEC_PUSH(&builder->sample_cpu, cpu);
	VEC_PUSH(&builder->sample_time_us, time_us);
	VEC_PUSH(&builder->sample_weight_ns, weight_ns);
}

static uint32_t named_row(struct builder *builder, struct u32_vec *names, const char *name,
			  struct u32_vec *units, uint32_t unit)
{
	uint32_t string = builder_string(builder, name);
	bool is_series = names == &builder->series_name;
	size_t stream = builder->stream_number.len;
	struct map_slot *slot =
		map_claim(&builder->named_index, is_series ? 1 + stream : 0, string);
	if (!slot->value) {
		if (is_series)
			VEC_PUSH(&builder->series_stream, (uint32_t)stream);
		VEC_PUSH(names, string);
		slot->value = 1 + VEC_PUSH(units, unit);
	}
	return (uint32_t)slot->value - 1;
}

uint32_t builder_event(struct builder *builder, const char *name, enum event_unit unit)
{
	return named_row(builder, &builder->event_name, name, &builder->event_unit, unit);
}

uint32_t builder_series(struct builder *builder, const char *name, const char *unit)
{
	return named_row(builder, &builder->series_name, name, &builder->series_unit,
			 builder_string(builder, unit));
}

void builder_hit(struct builder *builder, const struct hit *hit)
{
	VEC_PUSH(&builder->hit_event, hit->event);
	VEC_PUSH(&builder->hit_stack, hit->stack);
	VEC_PUSH(&builder->hit_thread, hit->thread);
	VEC_PUSH(&builder->hit_cpu, hit->cpu);
	VEC_PUSH(&builder->hit_object, hit->object);
	VEC_PUSH(&builder->hit_time_us, hit->time_us);
	VEC_PUSH(&builder->hit_weight, hit->weight);
	VEC_PUSH(&builder->hit_estimated, hit->is_estimated);
}

void builder_point(struct builder *builder, uint32_t series, uint64_t time_us, double value)
{
	VEC_PUSH(&builder->point_series, series);
	VEC_PUSH(&builder->point_time_us, time_us);
	VEC_PUSH(&builder->point_value, value);
}

uint32_t builder_device(struct builder *builder, const char *name, const char *api, bool is_gpu)
{
	VEC_PUSH(&builder->device_name, builder_string(builder, name));
	VEC_PUSH(&builder->device_api, builder_string(builder, api));
	VEC_PUSH(&builder->device_is_gpu, is_gpu);
	return (uint32_t)VEC_PUSH(&builder->device_stream, (uint32_t)builder->stream_number.len);
}

void builder_task(struct builder *builder, const struct task *task)
{
	VEC_PUSH(&builder->task_name, task->name);
	VEC_PUSH(&builder->task_kind, task->kind);
	VEC_PUSH(&builder->task_device, task->device);
	VEC_PUSH(&builder->task_queue, task->queue);
	VEC_PUSH(&builder->task_thread, task->thread);
	VEC_PUSH(&builder->task_stack, task->stack);
	VEC_PUSH(&builder->task_queued_ns, task->queued_ns);
	VEC_PUSH(&builder->task_start_ns, task->start_ns);
	VEC_PUSH(&builder->task_end_ns, task->end_ns);
	VEC_PUSH(&builder->task_bytes, task->bytes);
	VEC_PUSH(&builder->task_sizes, task->sizes);
	VEC_PUSH(&builder->task_state, task->state);
}

void builder_stream(struct builder *builder, const struct stream_info *info)
{
	VEC_PUSH(&builder->stream_number, info->number);
	VEC_PUSH(&builder->stream_host, builder_string(builder, info->host));
	VEC_PUSH(&builder->stream_rank, info->rank);
	VEC_PUSH(&builder->stream_role, info->role);
	VEC_PUSH(&builder->stream_state, info->state);
	VEC_PUSH(&builder->stream_start_us, info->start_us);
	VEC_PUSH(&builder->stream_end_us, info->end_us);
	VEC_PUSH(&builder->stream_clock_ns, info->clock_ns);
}

struct stream_info stream_info_of(const json_t *summary)
{
	const json_t *target = json_array_get(json_object_get(summary, "targets"), 0);
	double elapsed_s = json_get_number(summary, "elapsed_s");
	bool is_partial = str_eq(json_get_text(summary, "status"), "partial");
	return (struct stream_info){
		.host = json_get_text(target, "hostname"),
		.rank = RANK_NONE,
		.state = is_partial ? STREAM_PARTIAL : STREAM_COMPLETE,
		.end_us = (uint64_t)(MIN(MAX(elapsed_s, 0), 1e12) * 1e6 + 0.5),
	};
}

void builder_lend(const struct builder *builder, Pb__Profile *table)
{
	*table = (Pb__Profile)PB__PROFILE__INIT;
	table->version = PROFILE_VERSION;
	table->strings = pb_bytes(builder->strings.at, builder->strings.len);
#define COLUMN_LEND(name) table->name = builder->name.at, table->n_##name = builder->name.len;
	EACH_COLUMN(COLUMN_LEND)
}

void builder_drain(struct builder *builder, const json_t *summary, struct buf *out)
{
	Pb__Profile table;
	SCOPED_FREE char *summary_text = mem_check(json_dumps(summary, JSON_COMPACT));
	if (!builder->stream_number.len) {
		struct stream_info only = stream_info_of(summary);
		builder_stream(builder, &only);
	}
	builder_lend(builder, &table);
	table.summary = pb_text(summary_text);
	image_drain(&table, out);
#define COLUMN_FORGET(name) memset(&builder->name, 0, sizeof(builder->name));
	EACH_COLUMN(COLUMN_FORGET)
}
