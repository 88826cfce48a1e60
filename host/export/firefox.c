// For profiler.firefox.com: threads on a common time axis, with their waits and the run's marks,
// and devices' queues with their tasks.
#include "host/export/firefox.h"

#include "host/profile/moments.h"
#include "host/report/command_line.h"
#include "host/report/put.h"

#define PROCESSED_VERSION 54
#define GECKO_VERSION 24

static json_t *category_json(const char *name, const char *colour)
{
	return json_pack("{s:s, s:s, s:[s]}", "name", name, "color", colour, "subcategories",
			 "Other");
}

static json_t *meta_json(const struct report_request *request)
{
	static const char *const flags[] = { "symbolicated", "usesOnlyOneStackType",
					     "sourceCodeIsNotOnSearchfox",
					     "keepProfileThreadOrder" };
	const json_t *summary = request->profile->summary;
	const json_t *target = json_array_get(json_object_get(summary, "targets"), 0);
	const char *program =
		json_string_value(json_array_get(json_object_get(summary, "command"), 0));
	uint64_t interval_ns = seconds_get_ns(summary, "sampling_interval_s");
	size_t others = MAX(json_array_size(json_object_get(summary, "targets")), 1) - 1;
	SCOPED_FREE char *system =
		str_format("Linux %s on %s%s%.0zu%s", json_get_text(target, "kernel"),
			   json_get_text(target, "hostname"), others ? ", and " : "", others,
			   others ? " more" : "");
	json_t *meta =
		json_pack("{s:i, s:i, s:i, s:i, s:[{s:s, s:[s, s, s], s:[]}]}",
			  "preprocessedProfileVersion", PROCESSED_VERSION, "version", GECKO_VERSION,
			  "processType", 0, "stackwalk", 1, "markerSchema", "name", TASK_MARKER,
			  "display", "marker-chart", "marker-table", "timeline-overview", "data");
	json_object_update_new(meta,
			       json_pack("{s:f, s:i, s:i, s:f}", "interval",
					 interval_ns ? (double)interval_ns / 1e6 : 1, "startTime",
					 0, "profilingStartTime", 0, "profilingEndTime",
					 (double)seconds_get_ns(summary, "elapsed_s") / 1e6));
	json_object_set_new(meta, "product",
			    json_text(program ? path_base(program) : request->result->dir));
	SCOPED_FREE char *line = command_line_of(summary);
	if (request->with_arguments && *line)
		json_object_set_new(meta, "arguments", json_text(line));
	json_object_set_new(meta, "oscpu", json_text(system));
	json_object_set_new(meta, "CPUName", json_text(json_get_text(target, "cpu")));
	json_object_set_new(meta, "categories",
			    json_pack("[o, o, o]", category_json("Other", "grey"),
				      category_json("User", "yellow"),
				      category_json("Kernel", "orange")));
	ARRAY_EACH(flag, flags)
		json_object_set_new(meta, *flag, json_true());
	if (request->query->metric == METRIC_CPU)
		json_object_set_new(meta, "sampleUnits",
				    json_pack("{s:s, s:s, s:s}", "time", "ms", "eventDelay", "ms",
					      "threadCPUDelta", "ns"));
	return meta;
}

static json_t *libs_json(const struct profile *profile)
{
	json_t *libs = json_array();
	for (size_t module = 0; module < profile->table->n_module_name; module++) {
		SCOPED_JSON json_t *name =
			json_text(profile_text(profile, profile->table->module_name[module]));
		SCOPED_JSON json_t *path =
			json_text(profile_text(profile, profile->table->module_path[module]));
		json_array_append_new(libs,
				      json_pack("{s:O, s:O, s:O, s:O, s:s, s:n, s:n}", "name", name,
						"debugName", name, "path", path, "debugPath", path,
						"breakpadId", "", "codeId", "arch"));
	}
	return libs;
}

// The reader wants each id once, though hosts repeat them.
static void identity_put(const struct profile *profile, const struct track *track, struct buf *out)
{
	const Pb__Profile *in = profile->table;
	uint32_t thread = track->thread;
	struct subject subject = { .thread = thread, .task = track->task };
	SCOPED_BUF struct buf name = { 0 };
	if (track->task) {
		grouping_label(profile, GROUP_QUEUE, subject, &name);
		buf_put_text(&name, " on ");
		grouping_label(profile, GROUP_DEVICE, subject, &name);
	} else {
		buf_put_text(&name, profile_text(profile, in->thread_name[thread]));
	}
	buf_put_text(out, "\"name\":");
	put_json_text(out, buf_text(&name));
	name.len = 0;
	grouping_label_alone(profile, GROUP_PROCESS, subject, &name);
	buf_put_text(out, ",\"processName\":");
	put_json_text(out, buf_text(&name));
	buf_format(out, ",\"pid\":\"%u", in->thread_pid[thread]);
	if (in->n_stream_number > 1)
		buf_format(out, ".%u", in->thread_stream[thread]);
	if (track->task)
		buf_format(out, "\",\"tid\":\"queue.%u\",\"showMarkersInTimeline\":true",
			   track->task);
	else
		buf_format(out, "\",\"tid\":\"%u.%u\"", in->thread_tid[thread], thread);
	buf_format(out,
		   ",\"isMainThread\":%s,\"processType\":\"default\","
		   "\"processStartupTime\":0,\"processShutdownTime\":null,\"registerTime\":0,"
		   "\"unregisterTime\":null,\"pausedRanges\":[]",
		   !track->task && in->thread_pid[thread] == in->thread_tid[thread] ? "true"
										    : "false");
}

static struct err *print(const struct report_request *request)
{
	FILE *file = request->output.file;
	SCOPED(tracks_deinit) struct tracks tracks;
	tracks_init(&tracks, request->profile, request->query, WEIGH_TIMES);
	tracks_add_queues(&tracks, request->profile, request->query);
	if (!tracks.list.len)
		return err_new(
			ERR_FAILED,
			"there is no sample to export, and the Firefox Profiler refuses such "
			"a file; widen the filters, or see 'sonde report summary'");
	SCOPED_JSON json_t *head = json_pack("{s:o, s:o, s:[]}", "meta", meta_json(request), "libs",
					     libs_json(request->profile), "pages");
	SCOPED_FREE uint32_t *stacks = mem_zalloc(tracks.tree.len, sizeof(*stacks));
	SCOPED_BUF struct buf out = { 0 };
	fputc('{', file);
	json_dumpf(head, file,
		   JSON_EMBED | JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
	buf_put_text(&out, ",\"threads\":[");
	for (size_t i = 0; i < tracks.list.len; i++) {
		buf_put_text(&out, i ? ",\n{" : "\n{");
		firefox_thread_put(request, &tracks, &tracks.list.at[i], stacks, &out);
		identity_put(request->profile, &tracks.list.at[i], &out);
		put_char(&out, '}');
	}
	buf_put_text(&out, "]}\n");
	put_flush(&out, file);
	return NULL;
}

const struct report export_firefox = { "firefox", "threads over time, for profiler.firefox.com",
				       print, HAS_NO_GROUPS | HAS_NO_LIMIT };
