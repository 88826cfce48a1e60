// One summary from those of many streams.
#include "host/summary/gpu_sheet.h"
#include "host/summary/sheet.h"
#include "host/whole/whole.h"

struct fold {
	const struct roster *roster;
	json_t *summary;
	json_t *common; // what all streams' summaries have alike
	json_t *marks_seen, *gpu_rows;
	struct whole_metrics metrics;
	struct remarks warnings, advice, stops, program_ends;
	uint32_t *on_host;	// by host: how many streams it has
	uint32_t *whole_system; // by host: 1 + the place of one that sampled all of it
	size_t programs;
	bool has_program; // so the watched streams have no say in how the run ended
};

// A stream that failed speaks for the whole, and after it a program that ended with an error.
static int stop_weight(const json_t *summary)
{
	const char *cause = json_get_text(summary, "stopped_by");
	if (str_eq(cause, "exit"))
		return json_get_count(summary, "exit_code") ? 2 : 0;
	return str_eq(cause, "failure") ? 3 : 1;
}

// The first failure gives the exit code.
static void ending_add(struct fold *fold, uint32_t place, const json_t *part)
{
	json_t *summary = fold->summary;
	json_t *code = json_object_get(part, "exit_code");
	if (!fold->programs++) {
		json_t *subject = json_deep_copy(json_object_get(part, "subject"));
		json_object_del(subject, "pid");
		json_object_set_new(summary, "subject", subject);
		json_object_set(summary, "sampler", json_object_get(part, "sampler"));
	}
	if (fold->programs == 1 || stop_weight(part) > stop_weight(summary))
		json_object_set(summary, "stopped_by", json_object_get(part, "stopped_by"));
	if (json_is_integer(code) && !json_get_count(summary, "exit_code"))
		json_object_set(summary, "exit_code", code);
	// Ends that differ in a figure are different ends.
	const char *reason = json_get_text(part, "stop_reason");
	remarks_add(&fold->stops, fold->roster, place, reason, reason);
	const char *end = json_get_text(part, "program_end");
	if (*end)
		remarks_add(&fold->program_ends, fold->roster, place, end, end);
	json_array_extend(json_object_get(summary, "left_running"),
			  json_object_get(part, "left_running"));
	json_object_set_new(summary, "dropped_output_bytes",
			    sheet_integer(json_get_count(summary, "dropped_output_bytes") +
					  json_get_count(part, "dropped_output_bytes")));
}

static json_t *member_json(const struct member *member, const json_t *part)
{
	static const char *const states[] = { "complete", "partial", "absent" };
	static const char *const copied[] = { "elapsed_s", "cpu_time_s", "samples",
					      "exit_code", "sampler",	 "left_running" };
	const struct stream_info *info = &member->info;
	json_t *entry = json_pack("{s:I, s:o, s:o*, s:s, s:s}", "stream", (json_int_t)info->number,
				  "host", json_text(info->host), "rank",
				  info->rank == RANK_NONE ? NULL : json_integer(info->rank), "role",
				  info->role == ROLE_WATCHED ? "watched" : "program", "status",
				  states[info->state]);
	if (member->problem) {
		json_object_set_new(entry, "failure", json_text(member->problem));
		return entry;
	}
	json_object_set_new(entry, "start_s", sheet_real((double)info->start_us / 1e6));
	ARRAY_EACH(key, copied)
		json_object_set(entry, *key, json_object_get(part, *key));
	json_object_set_new(entry, "clock_error_s",
			    member->is_placed
				    ? json_real((double)member->origin.clock_error_ns / 1e9)
				    : json_null());
	return entry;
}

static void host_add(struct fold *fold, uint32_t place, const json_t *part)
{
	const struct member *member = &fold->roster->at[place];
	if (!fold->on_host[member->host]++) {
		json_t *target = json_pack("{s:o}", "host", json_text(member->info.host));
		json_object_update(target, json_array_get(json_object_get(part, "targets"), 0));
		json_array_append_new(json_object_get(fold->summary, "targets"), target);
	}
	const json_t *subject = json_object_get(part, "subject");
	if (str_eq(json_get_text(subject, "kind"), "system") &&
	    str_eq(json_get_text(subject, "cpus"), "all"))
		fold->whole_system[member->host] = place + 1;
}

static void part_add(struct fold *fold, uint32_t place, json_t *part)
{
	const struct roster *roster = fold->roster;
	const struct member *member = &roster->at[place];
	const char *key;
	json_t *value;
	void *next;
	if (!fold->common)
		fold->common = json_copy(part);
	json_object_foreach_safe(fold->common, next, key,
				 value) if (!json_equal(value, json_object_get(part, key)))
		json_object_del(fold->common, key);
	whole_totals_add(fold->summary, fold->marks_seen, member, part);
	host_add(fold, place, part);
	if (member->info.role == ROLE_PROGRAM || !fold->has_program)
		ending_add(fold, place, part);
	whole_few_samples_unwarn(part);
	remarks_add_all(&fold->warnings, roster, place, json_object_get(part, "warnings"));
	remarks_add_all(&fold->advice, roster, place, json_object_get(part, "advice"));
	whole_metrics_add(&fold->metrics, roster, place, part);
	whole_tables_add(fold->summary, roster, place, part);
	gpu_sheet_merge(fold->summary, fold->gpu_rows, part, member->info.host);
}

// The commonest end needs no names.
static void ends_put(struct fold *fold, const char *key, const struct remarks *stops)
{
	SCOPED_BUF struct buf text = { 0 };
	size_t commonest = 0;
	for (size_t i = 0; i < stops->len; i++)
		if (stops->at[i].places.len > stops->at[commonest].places.len)
			commonest = i;
	size_t shown = 0;
	for (size_t i = 0; i < stops->len; i++) {
		if (i == commonest || shown++ >= 3)
			continue;
		SCOPED_FREE char *who = roster_text(fold->roster, &stops->at[i].places);
		buf_format(&text, "on %s, %s; ", who, stops->at[i].text);
	}
	buf_format(&text, "%s%s",
		   shown > 3 ? "on most others, "
		   : shown   ? "elsewhere, "
			     : "",
		   stops->len ? stops->at[commonest].text : "");
	json_object_set_new(fold->summary, key, json_text(buf_text(&text)));
}

static void overlap_warn(struct fold *fold)
{
	struct u32_vec places = { 0 };
	for (size_t host = 0; host < fold->roster->hosts; host++)
		if (fold->whole_system[host] && fold->on_host[host] > 1)
			VEC_PUSH(&places, fold->whole_system[host] - 1);
	SCOPED_FREE char *who = roster_text(fold->roster, &places);
	if (places.len)
		sheet_warn(fold->summary,
			   "%s sampled the whole of a host that other streams sampled too, so time "
			   "there counts more than once; sample each host once",
			   who);
	VEC_FREE(&places);
}

static void fold_deinit(struct fold *fold)
{
	json_decref(fold->common);
	json_decref(fold->marks_seen);
	json_decref(fold->gpu_rows);
	whole_metrics_deinit(&fold->metrics);
	remarks_deinit(&fold->warnings);
	remarks_deinit(&fold->advice);
	remarks_deinit(&fold->stops);
	remarks_deinit(&fold->program_ends);
	free(fold->on_host);
	free(fold->whole_system);
}

// It sets the order of the keys.
static json_t *summary_blank(const json_t *meta)
{
	return json_pack("{s:s, s:s, s:s, s:s, s:n, s:O?, s:n, s:[], s:i, s:f, s:f, s:n, s:[], "
			 "s:[], s:b, s:i, s:i, "
			 "s:i, s:{}, s:{s:n, s:n}, s:[], s:[], s:{}, s:{}, s:{}, s:[], s:[], s:[]}",
			 "analysis", json_get_text(meta, "analysis"), "status", "complete",
			 "stop_reason", "", "sampler", "", "exit_code", "command",
			 json_object_get(meta, "command"), "program_end", "left_running",
			 "dropped_output_bytes", 0, "elapsed_s", 0.0, "cpu_time_s", 0.0, "paused_s",
			 "marks", "pauses", "stacks_collected", false, "samples", 0, "lost_samples",
			 0, "unresolved_samples", 0, "stacks", "agent", "cpu_time_s",
			 "peak_rss_bytes", "targets", "streams", "metrics", "metric_details",
			 "unavailable", "warnings", "advice", "tables");
}

static void fold_finish(struct fold *fold, struct builder *builder)
{
	json_t *summary = fold->summary;
	if (json_equal(json_object_get(summary, "sampling_interval_s"),
		       json_object_get(summary, "longest_sampling_interval_s")))
		json_object_del(summary, "longest_sampling_interval_s");
	if (json_object_size(fold->metrics.events))
		json_object_set(summary, "events", fold->metrics.events);
	json_object_update_missing(summary, fold->common);
	ends_put(fold, "stop_reason", &fold->stops);
	if (fold->program_ends.len)
		ends_put(fold, "program_end", &fold->program_ends);
	whole_roll_add(summary, fold->roster);
	overlap_warn(fold);
	whole_few_samples_warn(summary);
	remarks_append(&fold->warnings, fold->roster, json_object_get(summary, "warnings"));
	remarks_append(&fold->advice, fold->roster, json_object_get(summary, "advice"));
	SCOPED_JSON json_t *exact = whole_sections_make(summary, builder);
	whole_metrics_put(&fold->metrics, fold->roster, builder, exact, summary);
	whole_tables_finish(summary, exact);
	gpu_sheet_merge_end(summary);
	whole_balance_add(summary, builder);
}

json_t *whole_summary(const struct result *result, const struct roster *roster,
		      struct builder *builder)
{
	SCOPED(fold_deinit)
	struct fold fold = { roster,
			     summary_blank(result->meta),
			     .marks_seen = json_object(),
			     .gpu_rows = json_object(),
			     .on_host = mem_zalloc(roster->hosts, sizeof(uint32_t)),
			     .whole_system = mem_zalloc(roster->hosts, sizeof(uint32_t)) };
	for (size_t i = 0; i < roster->len; i++)
		fold.has_program |=
			!roster->at[i].problem && roster->at[i].info.role == ROLE_PROGRAM;
	for (uint32_t i = 0; i < roster->len; i++) {
		const struct member *member = &roster->at[i];
		SCOPED_JSON json_t *part =
			member->problem ? NULL : json_loads(member->summary, 0, NULL);
		json_array_append_new(json_object_get(fold.summary, "streams"),
				      member_json(member, part));
		if (!member->problem)
			part_add(&fold, i, part);
	}
	fold_finish(&fold, builder);
	return fold.summary;
}
