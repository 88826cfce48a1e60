// One thread's tables. A frame stands for a whole function, so frames and functions share numbers.
#include "host/export/firefox.h"
#include "host/profile/moments.h"
#include "host/report/put.h"
#include "sonde/clock.h"
#include "sonde/digest.h"
#include "sonde/map.h"

#define RESOURCE_LIBRARY "1"

// Gives numbers from 0 up to the keys that it meets.
struct numbering {
	struct map numbers;
	struct u32_vec keys;
};

struct marker {
	uint32_t name;
	uint64_t begin_ns, end_ns;
};

struct writer {
	const struct profile *profile;
	const struct nodes *tree;
	struct buf *out;
	FILE *file;
	uint32_t *stacks;     // 1 + the number of each node that has one
	struct u32_vec nodes; // of the stacks
	struct numbering functions, modules;
	struct map string_numbers;
	VEC(const char *) strings;
	VEC(const struct step *) samples;
	VEC(struct marker) markers;
};

static uint32_t number_of(struct numbering *numbering, uint32_t key)
{
	struct map_slot *slot = map_claim(&numbering->numbers, key, 0);
	if (!slot->value)
		slot->value = 1 + VEC_PUSH(&numbering->keys, key);
	return (uint32_t)slot->value - 1;
}

static uint32_t string_number(struct writer *writer, const char *text)
{
	XXH128_hash_t hash = XXH3_128bits(text, strlen(text));
	struct map_slot *slot = map_claim(&writer->string_numbers, hash.high64, hash.low64);
	if (!slot->value)
		slot->value = 1 + VEC_PUSH(&writer->strings, text);
	return (uint32_t)slot->value - 1;
}

// Writes `"name":[...],` with `put` done for each `i` below `count`.
#define COLUMN(writer, name, count, put) \
	do { \
		buf_put_text((writer)->out, "\"" name "\":["); \
		for (size_t i = 0; i < (count); i++) { \
			buf_put((writer)->out, ",", i > 0); \
			put; \
			put_spill((writer)->out, (writer)->file); \
		} \
		buf_put_text((writer)->out, "],"); \
	} while (0)

static void same_put(struct writer *writer, const char *name, size_t count, const char *value)
{
	buf_format(writer->out, "\"%s\":[", name);
	for (size_t i = 0; i < count; i++) {
		buf_put(writer->out, ",", i > 0);
		buf_put_text(writer->out, value);
	}
	buf_put_text(writer->out, "],");
}

static void table_end(struct writer *writer, size_t count)
{
	buf_format(writer->out, "\"length\":%zu},", count);
}

// 0 is null, and any other stands for the number before it.
static void optional_put(struct writer *writer, uint64_t successor)
{
	if (successor)
		put_count(writer->out, successor - 1);
	else
		buf_put_text(writer->out, "null");
}

static void name_put(struct writer *writer, uint32_t string)
{
	put_count(writer->out, string_number(writer, profile_text(writer->profile, string)));
}

static int node_compare(const void *a, const void *b)
{
	return ORDER(*(const uint32_t *)a, *(const uint32_t *)b);
}

// In the tree's order, since a stack must come after its prefix.
static void stacks_put(struct writer *writer)
{
	const struct node *all = writer->tree->at;
	struct u32_vec *nodes = &writer->nodes;
	for (size_t i = 0; i < writer->samples.len; i++)
		for (uint32_t node = writer->samples.at[i]->node; node && !writer->stacks[node];
		     node = all[node].parent)
			writer->stacks[node] = 1 + (uint32_t)VEC_PUSH(nodes, node);
	VEC_SORT(nodes, node_compare);
	for (uint32_t i = 0; i < nodes->len; i++)
		writer->stacks[nodes->at[i]] = 1 + i;
	buf_put_text(writer->out, "\"stackTable\":{");
	COLUMN(writer, "prefix", nodes->len,
	       optional_put(writer, writer->stacks[all[nodes->at[i]].parent]));
	COLUMN(writer, "frame", nodes->len,
	       put_count(writer->out,
			 number_of(&writer->functions,
				   node_function(writer->profile, &all[nodes->at[i]]))));
	table_end(writer, nodes->len);
}

static void samples_put(struct writer *writer, uint32_t metric)
{
	bool is_time = metric_is_time(writer->profile, metric);
	const struct step **samples = writer->samples.at;
	size_t count = writer->samples.len;
	buf_format(writer->out, "\"samples\":{\"weightType\":\"%s\",",
		   is_time ? "tracing-ms" : "samples");
	COLUMN(writer, "stack", count, optional_put(writer, writer->stacks[samples[i]->node]));
	COLUMN(writer, "time", count, put_decimal(writer->out, samples[i]->time_us, 3));
	COLUMN(writer, "weight", count,
	       put_decimal(writer->out, samples[i]->weight, is_time ? 6 : 0));
	if (metric == METRIC_CPU)
		COLUMN(writer, "threadCPUDelta", count, put_count(writer->out, samples[i]->weight));
	table_end(writer, count);
}

static enum firefox_category category_of(const struct profile *profile, uint32_t function)
{
	const Pb__Profile *in = profile->table;
	const char *module = profile_text(profile, in->module_name[in->function_module[function]]);
	if (str_eq(module, "[kernel]") || in->function_start[function] >> 63)
		return CATEGORY_KERNEL;
	return *module ? CATEGORY_USER : CATEGORY_OTHER;
}

static void frames_put(struct writer *writer)
{
	const uint32_t *functions = writer->functions.keys.at;
	size_t count = writer->functions.keys.len;
	buf_put_text(writer->out, "\"frameTable\":{");
	COLUMN(writer, "func", count, put_count(writer->out, i));
	COLUMN(writer, "category", count,
	       put_count(writer->out, category_of(writer->profile, functions[i])));
	same_put(writer, "subcategory", count, "0");
	same_put(writer, "address", count, "-1");
	same_put(writer, "inlineDepth", count, "0");
	same_put(writer, "nativeSymbol", count, "null");
	same_put(writer, "innerWindowID", count, "null");
	same_put(writer, "line", count, "null");
	same_put(writer, "column", count, "null");
	table_end(writer, count);
}

static void file_put(struct writer *writer, uint32_t file)
{
	if (file)
		name_put(writer, file);
	else
		optional_put(writer, 0);
}

static void functions_put(struct writer *writer)
{
	const Pb__Profile *in = writer->profile->table;
	const uint32_t *functions = writer->functions.keys.at;
	size_t count = writer->functions.keys.len;
	buf_put_text(writer->out, "\"funcTable\":{");
	COLUMN(writer, "name", count, name_put(writer, in->function_name[functions[i]]));
	COLUMN(writer, "resource", count,
	       put_count(writer->out,
			 number_of(&writer->modules, in->function_module[functions[i]])));
	COLUMN(writer, "fileName", count, file_put(writer, in->function_file[functions[i]]));
	same_put(writer, "lineNumber", count, "null");
	same_put(writer, "columnNumber", count, "null");
	same_put(writer, "isJS", count, "false");
	same_put(writer, "relevantForJS", count, "false");
	table_end(writer, count);
}

static void resources_put(struct writer *writer)
{
	const uint32_t *modules = writer->modules.keys.at;
	size_t count = writer->modules.keys.len;
	buf_put_text(writer->out, "\"resourceTable\":{");
	COLUMN(writer, "lib", count, put_count(writer->out, modules[i]));
	COLUMN(writer, "name", count,
	       name_put(writer, writer->profile->table->module_name[modules[i]]));
	same_put(writer, "host", count, "null");
	same_put(writer, "type", count, RESOURCE_LIBRARY);
	table_end(writer, count);
	buf_put_text(writer->out, "\"nativeSymbols\":{\"libIndex\":[],\"address\":[],\"name\":[],"
				  "\"functionSize\":[],\"length\":0},");
}

// Phase 0 is an instant, and 1 an interval.
static void markers_put(struct writer *writer, const char *data)
{
	const struct marker *markers = writer->markers.at;
	size_t count = writer->markers.len;
	buf_put_text(writer->out, "\"markers\":{");
	COLUMN(writer, "name", count, put_count(writer->out, markers[i].name));
	COLUMN(writer, "startTime", count, put_decimal(writer->out, markers[i].begin_ns, 6));
	COLUMN(writer, "endTime", count, put_decimal(writer->out, markers[i].end_ns, 6));
	COLUMN(writer, "phase", count,
	       put_count(writer->out, markers[i].end_ns > markers[i].begin_ns));
	same_put(writer, "category", count, "0");
	same_put(writer, "data", count, data);
	table_end(writer, count);
}

static const char *wait_title(const struct profile *profile, const struct step *step)
{
	if (!step->is_estimated)
		return metric_title(profile, step->metric);
	return metric_is_blocking(profile, step->metric) ? "Wait Time (estimated)"
							 : "Preempted Time (estimated)";
}

static void steps_sort_out(struct writer *writer, const struct track *track, uint32_t metric)
{
	for (size_t i = 0; i < track->steps.len; i++) {
		const struct step *step = &track->steps.at[i];
		uint64_t ns = step->time_us * NS_PER_US;
		if (track->task) {
			uint32_t name = writer->profile->table->task_name[step->task - 1];
			uint64_t start_ns =
				MAX(ns, writer->profile->table->task_start_ns[step->task - 1]);
			VEC_PUSH(&writer->markers,
				 { string_number(writer, profile_text(writer->profile, name)),
				   start_ns, start_ns + step->weight });
		} else if (step->metric == metric)
			VEC_PUSH(&writer->samples, step);
		if (step->metric && metric_is_wait(writer->profile, step->metric))
			VEC_PUSH(&writer->markers,
				 { string_number(writer, wait_title(writer->profile, step)), ns,
				   ns + step->weight });
	}
}

// A track has one name, so markers say which name a renamed thread had when.
static void names_mark(struct writer *writer, const struct track *track)
{
	const struct step *steps = track->steps.at;
	for (size_t first = 0, end = 0; !track->task && first < track->steps.len; first = end) {
		uint32_t row = steps[first].thread;
		while (end < track->steps.len && steps[end].thread == row)
			end++;
		const char *name =
			profile_text(writer->profile, writer->profile->table->thread_name[row]);
		if (row != track->thread)
			VEC_PUSH(&writer->markers,
				 { string_number(writer, name), steps[first].time_us * NS_PER_US,
				   steps[MIN(end, track->steps.len - 1)].time_us * NS_PER_US });
	}
}

static void writer_deinit(struct writer *writer)
{
	for (size_t i = 0; i < writer->nodes.len; i++)
		writer->stacks[writer->nodes.at[i]] = 0;
	VEC_FREE(&writer->nodes);
	VEC_FREE(&writer->functions.keys);
	VEC_FREE(&writer->modules.keys);
	VEC_FREE(&writer->strings);
	VEC_FREE(&writer->samples);
	VEC_FREE(&writer->markers);
	map_deinit(&writer->functions.numbers);
	map_deinit(&writer->modules.numbers);
	map_deinit(&writer->string_numbers);
}

void firefox_thread_put(const struct report_request *request, const struct tracks *tracks,
			const struct track *track, uint32_t *stacks, struct buf *out)
{
	SCOPED(writer_deinit)
	struct writer writer = { request->profile, &tracks->tree, out, request->output.file,
				 stacks };
	struct moment moment;
	for (size_t i = 0; track == tracks->list.at && moment_get(request->profile, i, &moment);
	     i++)
		VEC_PUSH(&writer.markers,
			 { string_number(&writer, *moment.label ? moment.label : "mark"),
			   moment.begin_ns, moment.end_ns });
	steps_sort_out(&writer, track, request->query->metric);
	names_mark(&writer, track);
	stacks_put(&writer);
	samples_put(&writer, request->query->metric);
	frames_put(&writer);
	functions_put(&writer);
	resources_put(&writer);
	markers_put(&writer, track->task ? "{\"type\":\"" TASK_MARKER "\"}" : "null");
	COLUMN(&writer, "stringArray", writer.strings.len,
	       put_json_text(out, writer.strings.at[i]));
}
