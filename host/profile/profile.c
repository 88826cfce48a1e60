#include "host/profile/profile.h"

#include "sonde/digest.h"

static bool all_below(const uint32_t *column, size_t len, size_t rows, size_t limit)
{
	for (size_t i = 0; i < len; i++)
		if (column[i] >= limit)
			return false;
	return len == rows;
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
	       REFERS(series_name, series, strings) && REFERS(series_unit, series, strings) &&
	       REFERS(point_series, points, series) && table->n_point_time_us == points;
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
	       REFERS(sample_stack, samples, stacks) && REFERS(sample_thread, samples, threads) &&
	       table->n_sample_time_us == samples && table->n_sample_weight_ns == samples &&
	       extras_are_sound(table);
}

bool profile_parse(struct profile *profile, struct cursor bytes)
{
	struct digest stated;
	*profile = (struct profile){ 0 };
	cursor_copy(&bytes, stated.bytes, sizeof(stated.bytes));
	struct digest found = digest_of(bytes.at, bytes.left);
	if (digest_eq(&stated, &found))
		profile->table = parcel_unpack(&profile->parcel, &pb__profile__descriptor, bytes);
	if (profile->table && table_is_sound(profile->table))
		profile->summary = json_loadb((const char *)profile->table->summary.data,
					      profile->table->summary.len, 0, NULL);
	if (json_is_object(profile->summary))
		return true;
	profile_deinit(profile);
	return false;
}

void profile_deinit(struct profile *profile)
{
	parcel_deinit(&profile->parcel);
	json_decref(profile->summary);
	*profile = (struct profile){ 0 };
}
