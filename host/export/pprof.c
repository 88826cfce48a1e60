// pprof's gzipped protobuf, with every metric as a sample type. Messages that follow one another
// read as one, so each sample, location and string is packed alone, and nothing big is held.
#include "host/base/text.h"
#include "host/export/export.h"
#include "host/export/gzip.h"
#include "host/export/pprof.pb-c.h"
#include "host/profile/bundles.h"
#include "host/profile/moments.h"
#include "host/profile/scan.h"
#include "host/report/command_line.h"
#include "sonde/digest.h"

struct writer {
	const struct profile *profile;
	const struct query *query;
	struct gzip gzip;
	struct buf packed;
	struct map strings, mappings, functions;
	bool *locations; // which are written
	struct u64_vec path;
	uint32_t first_metric; // CPU time is left out where it was not measured
};

static void part_write(struct writer *writer, const Pprof__Profile *part)
{
	struct buf *packed = &writer->packed;
	packed->len +=
		pprof__profile__pack(part, buf_room(packed, pprof__profile__get_packed_size(part)));
	if (packed->len >= 64 * KIB) {
		gzip_put(&writer->gzip, packed->at, packed->len);
		packed->len = 0;
	}
}

// Writes a part with one element of a repeated field.
#define ONE_WRITE(writer, field, element) \
	do { \
		Pprof__Profile part_ = PPROF__PROFILE__INIT; \
		__typeof__(*part_.field) one_ = (element); \
		part_.field = &one_; \
		part_.n_##field = 1; \
		part_write(writer, &part_); \
	} while (0)

// pprof prints names as they are, so they are made safe for a terminal here.
static int64_t string_id(struct writer *writer, const char *text)
{
	XXH128_hash_t hash = XXH3_128bits(text, strlen(text));
	struct map_slot *slot = map_claim(&writer->strings, hash.high64, hash.low64);
	if (!slot->value) {
		slot->value = writer->strings.len;
		SCOPED_FREE char *safe = text_safe(text);
		ONE_WRITE(writer, string_table, safe);
	}
	return (int64_t)slot->value - 1;
}

static int64_t name_id(struct writer *writer, uint32_t string)
{
	return string_id(writer, profile_text(writer->profile, string));
}

// Addresses are those within the file. With every `has_` set, pprof looks for no binaries.
static uint64_t mapping_id(struct writer *writer, uint32_t module)
{
	const Pb__Profile *in = writer->profile->table;
	if (!in->module_name[module])
		return 0;
	if (!map_claim(&writer->mappings, module, 0)->value++) {
		Pprof__Mapping mapping = PPROF__MAPPING__INIT;
		mapping.id = 1 + (uint64_t)module;
		mapping.memory_limit = UINT64_MAX;
		mapping.filename =
			name_id(writer, in->module_path[module] ? in->module_path[module]
								: in->module_name[module]);
		mapping.has_functions = mapping.has_filenames = true;
		mapping.has_line_numbers = mapping.has_inline_frames = true;
		ONE_WRITE(writer, mapping, &mapping);
	}
	return 1 + (uint64_t)module;
}

// In pprof a line's file is its function's, so code from another file needs a function of its own.
static uint64_t function_id(struct writer *writer, uint32_t location)
{
	const Pb__Profile *in = writer->profile->table;
	uint32_t ours = in->location_function[location];
	uint32_t file =
		in->location_file[location] ? in->location_file[location] : in->function_file[ours];
	struct map_slot *slot = map_claim(&writer->functions, ours, file);
	if (!slot->value) {
		Pprof__Function function = PPROF__FUNCTION__INIT;
		function.id = slot->value = writer->functions.len;
		function.name = name_id(writer, in->function_name[ours]);
		// Where the two are equal, pprof would cut the name down as C++.
		function.system_name = in->function_full[ours] == in->function_name[ours]
					       ? 0
					       : name_id(writer, in->function_full[ours]);
		function.filename = name_id(writer, file);
		function.start_line = file == in->function_file[ours] ? in->function_line[ours] : 0;
		ONE_WRITE(writer, function, &function);
	}
	return slot->value;
}

static void location_write(struct writer *writer, uint32_t ours)
{
	const Pb__Profile *in = writer->profile->table;
	Pprof__Location location = PPROF__LOCATION__INIT;
	for (uint32_t at = ours; at; at = in->location_outer[at])
		location.n_line++;
	SCOPED_FREE Pprof__Line *lines = mem_zalloc(location.n_line, sizeof(*lines));
	SCOPED_FREE Pprof__Line **list = mem_zalloc(location.n_line, sizeof(void *));
	for (uint32_t at = ours, i = 0; at; at = in->location_outer[at], i++) {
		pprof__line__init(list[i] = &lines[i]);
		lines[i].function_id = function_id(writer, at);
		lines[i].line = in->location_line[at];
	}
	location.id = 1 + (uint64_t)ours;
	location.mapping_id = mapping_id(writer, profile_location_module(writer->profile, ours));
	location.address = in->location_address[ours];
	location.line = list;
	ONE_WRITE(writer, location, &location);
	writer->locations[ours] = true;
}

static void path_make(struct writer *writer, uint32_t stack)
{
	const Pb__Profile *in = writer->profile->table;
	for (writer->path.len = 0; stack; stack = in->stack_parent[stack]) {
		uint32_t location = query_location(writer->query, in, in->stack_location[stack]);
		if (!writer->locations[location])
			location_write(writer, location);
		VEC_PUSH(&writer->path, 1 + (uint64_t)location);
	}
}

static bool has_label(const struct profile *profile, enum grouping grouping, struct subject subject)
{
	if (grouping == GROUP_RANK)
		return grouping_key(profile, grouping, subject) != RANK_NONE;
	return grouping < GROUP_OBJECT || grouping_key(profile, grouping, subject) != 0;
}

// `values` has room for every sample type, and is all zeros before and after.
static void sample_write(struct writer *writer, const struct bundle *bundle, int64_t *values)
{
	const Pb__Profile *in = writer->profile->table;
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	Pprof__Label labels[GROUPING_COUNT];
	Pprof__Label *list[GROUPING_COUNT];
	SCOPED_BUF struct buf text = { 0 };
	VEC_EACH(grouping, &writer->query->groups) {
		if (!has_label(writer->profile, *grouping, bundle->subject))
			continue;
		Pprof__Label *label = list[sample.n_label] = &labels[sample.n_label];
		sample.n_label++;
		text.len = 0;
		(*grouping == GROUP_THREAD ? grouping_label_alone : grouping_label)(
			writer->profile, *grouping, bundle->subject, &text);
		pprof__label__init(label);
		label->key = string_id(writer, grouping_name(*grouping));
		label->str = string_id(writer, buf_text(&text));
	}
	bool counted = in->function_kind[in->location_function[bundle->subject.location]] ==
		       FUNCTION_UNSAMPLED;
	size_t column = 1 + bundle->metric - writer->first_metric;
	path_make(writer, bundle->stack);
	values[0] =
		bundle->metric == writer->query->metric && !counted ? (int64_t)bundle->count : 0;
	values[column] = (int64_t)bundle->weight;
	sample.label = list;
	sample.location_id = writer->path.at;
	sample.n_location_id = writer->path.len;
	sample.value = values;
	sample.n_value = 1 + metric_count(writer->profile) - writer->first_metric;
	ONE_WRITE(writer, sample, &sample);
	values[column] = 0;
}

static Pprof__ValueType type_of(struct writer *writer, const char *name, bool is_time)
{
	Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
	type.type = string_id(writer, name);
	type.unit = string_id(writer, is_time ? "nanoseconds" : "count");
	return type;
}

static void header_write(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	Pprof__Profile header = PPROF__PROFILE__INIT;
	string_id(writer, "");
	Pprof__ValueType type = type_of(writer, "samples", false);
	ONE_WRITE(writer, sample_type, &type);
	for (uint32_t metric = writer->first_metric; metric < metric_count(profile); metric++) {
		type = type_of(writer, metric ? metric_name(profile, metric) : "cpu",
			       metric_is_time(profile, metric));
		ONE_WRITE(writer, sample_type, &type);
		if (metric == writer->query->metric)
			PB_SET(&header, default_sample_type, type.type);
	}
	type = type_of(writer, "cpu", true);
	header.period_type = &type;
	PB_SET(&header, period, (int64_t)seconds_get_ns(profile->summary, "sampling_interval_s"));
	PB_SET(&header, duration_nanos, (int64_t)seconds_get_ns(profile->summary, "elapsed_s"));
	part_write(writer, &header);
	const json_t *warnings = json_object_get(profile->summary, "warnings");
	for (size_t i = 0; i < json_array_size(warnings); i++)
		if (json_is_string(json_array_get(warnings, i)))
			ONE_WRITE(
				writer, comment,
				string_id(writer, json_string_value(json_array_get(warnings, i))));
}

// pprof calls a profile after its first mapping, which is to be the program's.
static void program_write(struct writer *writer, const struct bundles *bundles)
{
	const Pb__Profile *in = writer->profile->table;
	const struct bundle *hottest = bundles->at;
	for (size_t i = 0; i < bundles->len; i++)
		hottest = bundles->at[i].count > hottest->count ? &bundles->at[i] : hottest;
	uint32_t first = bundles->len ? hottest->stack : 0;
	while (in->stack_parent[first])
		first = in->stack_parent[first];
	uint32_t module = in->function_module[in->location_function[in->stack_location[first]]];
	for (uint32_t i = 0; bundles->len && i < in->n_module_name; i++)
		module = in->module_name[i] == in->thread_process[hottest->subject.thread] ? i
											   : module;
	mapping_id(writer, module);
}

// Its groups are the labels. Those that would make many more samples are there only if asked for.
static struct query query_of_labels(const struct report_request *request)
{
	const Pb__Profile *in = request->profile->table;
	struct query query = query_regrouped(request->query, GROUP_PROCESS, GROUP_THREAD);
	VEC_PUSH(&query.groups, GROUP_OBJECT);
	for (enum grouping grouping = GROUP_HOST; grouping < GROUPING_COUNT; grouping++)
		if (grouping != GROUP_OBJECT &&
		    (query_groups_by(request->query, grouping) || grouping == GROUP_RANK ||
		     (grouping == GROUP_HOST && in->n_stream_host > 1) ||
		     (grouping_is_of_task(grouping) && in->n_task_name)))
			VEC_PUSH(&query.groups, grouping);
	query.breadth = WEIGH_ALL;
	return query;
}

static struct err *print(const struct report_request *request)
{
	const struct profile *profile = request->profile;
	struct query query = query_of_labels(request);
	SCOPED_FREE bool *locations = mem_zalloc(profile->table->n_location_outer, sizeof(bool));
	SCOPED_FREE int64_t *values = mem_zalloc(1 + metric_count(profile), sizeof(*values));
	struct writer writer = { profile, &query, .locations = locations,
				 .first_metric = !profile_has_cpu_time(profile) };
	struct bundles bundles;
	bundles_gather(&bundles, profile, &query, true);
	report_note_misses(request, bundles.len);
	gzip_begin(&writer.gzip, request->output.file);
	header_write(&writer);
	SCOPED_FREE char *line = command_line_of(profile->summary);
	if (request->with_arguments && *line)
		ONE_WRITE(&writer, comment, string_id(&writer, line));
	program_write(&writer, &bundles);
	for (size_t i = 0; i < bundles.len; i++)
		sample_write(&writer, &bundles.at[i], values);
	gzip_put(&writer.gzip, writer.packed.at, writer.packed.len);
	gzip_end(&writer.gzip);
	VEC_FREE(&bundles);
	VEC_FREE(&query.groups);
	VEC_FREE(&writer.path);
	buf_deinit(&writer.packed);
	map_deinit(&writer.strings);
	map_deinit(&writer.mappings);
	map_deinit(&writer.functions);
	return NULL;
}

const struct report export_pprof = { "pprof", "for 'go tool pprof' and the services that read it",
				     print, IS_BINARY | HAS_NO_LIMIT };
