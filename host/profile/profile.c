#include "host/profile/profile.h"

#include "host/profile/image.h"

static bool all_below(const uint32_t *column, size_t len, size_t rows, size_t limit)
{
	typedef uint32_t lanes __attribute__((vector_size(16), aligned(4)));
	lanes beyond = { 0 };
	size_t i = 0;
	for (; i + 4 <= len; i += 4)
		beyond |= (lanes)(*(const lanes *)(column + i) >= (uint32_t)MIN(limit, UINT32_MAX));
	for (; i < len; i++)
		beyond[0] |= column[i] >= limit;
	return len == rows && !(beyond[0] | beyond[1] | beyond[2] | beyond[3]);
}

static bool all_earlier(const uint32_t *column, size_t len)
{
	for (size_t i = 0; i < len; i++)
		if (column[i] && column[i] >= i)
			return false;
	return len > 0;
}

#define REFERS(column, rows, limit) all_below(table->column, table->n_##column, rows, limit)

static bool extras_are_sound(const Pb__Profile *table)
{
	size_t strings = table->strings.len;
	size_t events = table->n_event_name;
	size_t hits = table->n_hit_cpu;
	size_t series = table->n_series_name;
	size_t points = table->n_point_value;
	return REFERS(event_name, events, strings) &&
	       REFERS(event_unit, events, EVENT_UNIT_NS + 1) && REFERS(hit_event, hits, events) &&
	       REFERS(hit_stack, hits, table->n_stack_parent) &&
	       REFERS(hit_thread, hits, table->n_thread_pid) && REFERS(hit_object, hits, strings) &&
	       table->n_hit_time_us == hits && table->n_hit_weight == hits &&
	       REFERS(hit_estimated, hits, 2) && REFERS(series_name, series, strings) &&
	       REFERS(series_unit, series, strings) && REFERS(point_series, points, series) &&
	       table->n_point_time_us == points;
}

static bool tasks_are_sound(const Pb__Profile *table)
{
	size_t strings = table->strings.len;
	size_t tasks = table->n_task_queue;
	size_t devices = table->n_device_is_gpu;
	return REFERS(task_name, tasks, strings) && REFERS(task_kind, tasks, TASK_OTHER + 1) &&
	       REFERS(task_device, tasks, devices) && REFERS(device_name, devices, strings) &&
	       REFERS(device_api, devices, strings) &&
	       REFERS(device_stream, devices, table->n_stream_number) &&
	       REFERS(task_thread, tasks, table->n_thread_pid) &&
	       REFERS(task_stack, tasks, table->n_stack_parent) &&
	       REFERS(task_sizes, tasks, strings) && REFERS(task_state, tasks, TASK_TIMELESS + 1) &&
	       table->n_task_queued_ns == tasks && table->n_task_start_ns == tasks &&
	       table->n_task_end_ns == tasks && table->n_task_bytes == tasks;
}

static bool streams_are_sound(const Pb__Profile *table)
{
	size_t streams = table->n_stream_number;
	return streams && REFERS(stream_host, streams, table->strings.len) &&
	       REFERS(stream_role, streams, ROLE_WATCHED + 1) &&
	       REFERS(stream_state, streams, STREAM_ABSENT + 1) &&
	       table->n_stream_rank == streams && table->n_stream_start_us == streams &&
	       table->n_stream_end_us == streams && table->n_stream_clock_ns == streams &&
	       REFERS(thread_stream, table->n_thread_pid, streams) &&
	       REFERS(series_stream, table->n_series_name, streams) &&
	       (!table->n_location_module ||
		REFERS(location_module, table->n_location_outer, table->n_module_name));
}

static bool table_is_sound(const Pb__Profile *table)
{
	size_t strings = table->strings.len;
	size_t modules = table->n_module_name;
	size_t functions = table->n_function_start;
	size_t locations = table->n_location_outer;
	size_t stacks = table->n_stack_parent;
	size_t threads = table->n_thread_pid;
	size_t samples = table->n_sample_cpu;
	return table->version == PROFILE_VERSION && strings && !table->strings.data[strings - 1] &&
	       REFERS(module_name, modules, strings) && REFERS(module_path, modules, strings) &&
	       REFERS(module_stored, modules, strings) &&
	       REFERS(function_name, functions, strings) &&
	       REFERS(function_full, functions, strings) &&
	       REFERS(function_file, functions, strings) &&
	       REFERS(function_module, functions, modules) &&
	       REFERS(function_kind, functions, FUNCTION_UNSAMPLED + 1) &&
	       table->n_function_line == functions &&
	       REFERS(source_path, table->n_source_built_ns, strings) &&
	       REFERS(source_digest, table->n_source_built_ns, strings) &&
	       all_earlier(table->location_outer, locations) &&
	       REFERS(location_function, locations, functions) &&
	       REFERS(location_file, locations, strings) && table->n_location_line == locations &&
	       table->n_location_address == locations && all_earlier(table->stack_parent, stacks) &&
	       REFERS(stack_location, stacks, locations) && REFERS(thread_name, threads, strings) &&
	       REFERS(thread_process, threads, strings) && table->n_thread_tid == threads &&
	       REFERS(thread_track, threads, threads) && REFERS(sample_stack, samples, stacks) &&
	       REFERS(sample_thread, samples, threads) && table->n_sample_time_us == samples &&
	       table->n_sample_weight_ns == samples && extras_are_sound(table) &&
	       tasks_are_sound(table) && streams_are_sound(table);
}

static bool profile_read(struct profile *profile, struct cursor bytes)
{
	Pb__Profile *table = MEM_NEW(Pb__Profile);
	profile->table = table;
	if (image_read(table, bytes) && table_is_sound(table))
		profile->summary = json_loadb((const char *)profile->table->summary.data,
					      profile->table->summary.len, 0, NULL);
	if (json_is_object(profile->summary))
		return true;
	profile_deinit(profile);
	return false;
}

bool profile_adopt(struct profile *profile, struct buf *bytes)
{
	*profile = (struct profile){ .made = *bytes };
	*bytes = (struct buf){ 0 };
	return profile_read(profile, cursor_over(profile->made.at, profile->made.len));
}

bool profile_map(struct profile *profile, const char *path)
{
	*profile = (struct profile){ 0 };
	SCOPED(err_release) struct err *absent = fs_map(&profile->stored, path);
	return !absent &&
	       profile_read(profile, cursor_over(profile->stored.bytes, profile->stored.len));
}

void profile_deinit(struct profile *profile)
{
	free((void *)profile->table);
	buf_deinit(&profile->made);
	fs_unmap(&profile->stored);
	json_decref(profile->summary);
	*profile = (struct profile){ 0 };
}

struct digest profile_digest(const struct profile *profile)
{
	struct digest digest;
	memcpy(&digest, profile->made.at ? profile->made.at : profile->stored.bytes,
	       sizeof(digest));
	return digest;
}
