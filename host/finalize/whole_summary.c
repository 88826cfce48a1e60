// One summary from those of many streams.
#include "host/finalize/sections.h"
#include "host/finalize/whole.h"

struct fold {
	const struct roster *roster;
	json_t *summary;
	json_t *common; // what all streams' summaries have alike
	json_t *marks_seen;
	struct whole_metrics metrics;
	struct remarks warnings, advice, stops;
	struct u32_vec on_host, whole_system;
	size_t parts, programs;
	bool has_program; // so the watched streams have no say in how the run ended
};

static void count_add(json_t *sum, const json_t *part, const char *key)
{
	if (json_is_integer(json_object_get(part, key)))
		json_object_set_new(
			sum, key,
			sheet_integer(json_get_count(sum, key) + json_get_count(part, key)));
}

static void seconds_add(json_t *sum, const json_t *part, const char *key)
{
	if (json_is_number(json_object_get(part, key)))
		json_object_set_new(
			sum, key,
			sheet_real(summary_get_number(sum, key) + summary_get_number(part, key)));
}

// `sign` is 1 for the most, and -1 for the least.
static void extreme_keep(json_t *kept, const char *key, json_t *value, int sign)
{
	const json_t *known = json_object_get(kept, key);
	if (json_is_number(value) &&
	    (!json_is_number(known) ||
	     sign * (json_number_value(value) - json_number_value(known)) > 0))
		json_object_set(kept, key, value);
}

static void totals_add(json_t *summary, const json_t *part)
{
	static const char *const counts[] = {
		"samples",    "event_samples", "lost_samples",	       "unresolved_samples",
		"wire_bytes", "fetched_bytes", "uploaded_agent_bytes", "reconnections"
	};
	static const char *const stacks[] = { "complete", "joined", "truncated" };
	json_t *agent = json_object_get(summary, "agent");
	json_t *interval = json_object_get(part, "sampling_interval_s");
	ARRAY_EACH(key, counts)
		count_add(summary, part, *key);
	ARRAY_EACH(key, stacks)
		count_add(json_object_get(summary, "stacks"), json_object_get(part, "stacks"),
			  *key);
	seconds_add(summary, part, "cpu_time_s");
	seconds_add(summary, part, "counted_cpu_time_s");
	seconds_add(agent, json_object_get(part, "agent"), "cpu_time_s");
	extreme_keep(agent, "peak_rss_bytes",
		     json_object_get(json_object_get(part, "agent"), "peak_rss_bytes"), 1);
	extreme_keep(summary, "sampling_interval_s", interval, -1);
	extreme_keep(summary, "longest_sampling_interval_s", interval, 1);
	if (!json_is_false(json_object_get(part, "stacks_collected")))
		json_object_set_new(summary, "stacks_collected", json_true());
}

static double us_to_s(uint64_t us)
{
	return (double)us / 1e6;
}

static json_t *moment_shifted(const json_t *moment, const struct member *member)
{
	json_t *copy = json_deep_copy(moment);
	const char *key;
	json_t *value;
	json_object_foreach(copy, key, value)
		if (json_is_real(value))
			json_real_set(value, us_to_s(member_time_us(
						     member, summary_us(json_real_value(value)))));
	return copy;
}

// A command reaches every stream, so the second mark of a label in one is the second in all.
static void marks_add(struct fold *fold, const struct member *member, const json_t *part)
{
	SCOPED_JSON json_t *own = json_object();
	json_t *marks = json_object_get(fold->summary, "marks");
	size_t i;
	json_t *mark;
	json_array_foreach(json_object_get(part, "marks"), i, mark) {
		const char *label = json_get_text(mark, "label");
		json_object_set_new(own, label, sheet_integer(json_get_count(own, label) + 1));
		if (json_get_count(own, label) <= json_get_count(fold->marks_seen, label))
			continue;
		json_object_set(fold->marks_seen, label, json_object_get(own, label));
		json_t *shifted = moment_shifted(mark, member);
		size_t at = json_array_size(marks);
		while (at && summary_get_number(json_array_get(marks, at - 1), "time_s") >
				     summary_get_number(shifted, "time_s"))
			at--;
		json_array_insert_new(marks, at, shifted);
	}
}

// The whole is paused as little as any of its streams is.
static void pauses_add(struct fold *fold, const struct member *member, const json_t *part)
{
	double paused = summary_get_number(part, "paused_s");
	json_t *pauses = json_object_get(fold->summary, "pauses");
	size_t i;
	json_t *pause;
	if (fold->parts && paused >= summary_get_number(fold->summary, "paused_s"))
		return;
	json_object_set_new(fold->summary, "paused_s", sheet_real(paused));
	json_array_clear(pauses);
	json_array_foreach(json_object_get(part, "pauses"), i, pause)
		json_array_append_new(pauses, moment_shifted(pause, member));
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
	if (json_is_integer(code) && !json_get_count(summary, "exit_code"))
		json_object_set(summary, "exit_code", code);
	// Ends that differ in a figure are different ends.
	const char *reason = json_get_text(part, "stop_reason");
	remarks_add(&fold->stops, fold->roster, place, reason, reason);
}

static json_t *member_json(const struct member *member, const json_t *part)
{
	static const char *const states[] = { "complete", "partial", "absent" };
	static const char *const copied[] = { "elapsed_s", "cpu_time_s", "samples", "exit_code",
					      "sampler" };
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
	json_object_set_new(entry, "start_s", sheet_real(us_to_s(info->start_us)));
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
	if (member->host == fold->on_host.len) {
		json_t *target = json_pack("{s:o}", "host", json_text(member->info.host));
		json_object_update(target, json_array_get(json_object_get(part, "targets"), 0));
		json_array_append_new(json_object_get(fold->summary, "targets"), target);
		VEC_PUSH(&fold->on_host, 0);
		VEC_PUSH(&fold->whole_system, 0);
	}
	const json_t *subject = json_object_get(part, "subject");
	fold->on_host.at[member->host]++;
	if (str_eq(json_get_text(subject, "kind"), "system") &&
	    str_eq(json_get_text(subject, "cpus"), "all"))
		fold->whole_system.at[member->host] = place + 1;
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
	totals_add(fold->summary, part);
	marks_add(fold, member, part);
	pauses_add(fold, member, part);
	host_add(fold, place, part);
	if (member->info.role == ROLE_PROGRAM || !fold->has_program)
		ending_add(fold, place, part);
	remarks_add_all(&fold->warnings, roster, place, json_object_get(part, "warnings"));
	remarks_add_all(&fold->advice, roster, place, json_object_get(part, "advice"));
	whole_metrics_add(&fold->metrics, roster, place, part);
	whole_tables_add(fold->summary, roster, place, part);
	sections_merge(fold->summary, part, member->info.host);
	fold->parts++;
}

// The commonest end needs no names.
static void stop_reason_put(struct fold *fold)
{
	const struct remarks *stops = &fold->stops;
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
	json_object_set_new(fold->summary, "stop_reason", json_text(buf_text(&text)));
}

static void overlap_warn(struct fold *fold)
{
	struct u32_vec places = { 0 };
	for (size_t host = 0; host < fold->on_host.len; host++)
		if (fold->whole_system.at[host] && fold->on_host.at[host] > 1)
			VEC_PUSH(&places, fold->whole_system.at[host] - 1);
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
	whole_metrics_deinit(&fold->metrics);
	remarks_deinit(&fold->warnings);
	remarks_deinit(&fold->advice);
	remarks_deinit(&fold->stops);
	VEC_FREE(&fold->on_host);
	VEC_FREE(&fold->whole_system);
}

// It sets the order of the keys.
static json_t *summary_blank(const json_t *meta)
{
	return json_pack(
		"{s:s, s:s, s:s, s:s, s:n, s:O?, s:f, s:f, s:f, s:[], s:[], s:b, s:i, s:i, "
		"s:i, s:{}, s:{s:n, s:n}, s:[], s:[], s:{}, s:{}, s:{}, s:[], s:[], s:[]}",
		"analysis", json_get_text(meta, "analysis"), "status", "complete", "stop_reason",
		"", "sampler", "", "exit_code", "command", json_object_get(meta, "command"),
		"elapsed_s", 0.0, "cpu_time_s", 0.0, "paused_s", 0.0, "marks", "pauses",
		"stacks_collected", false, "samples", 0, "lost_samples", 0, "unresolved_samples", 0,
		"stacks", "agent", "cpu_time_s", "peak_rss_bytes", "targets", "streams", "metrics",
		"metric_details", "unavailable", "warnings", "advice", "tables");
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
	stop_reason_put(fold);
	whole_roll_add(summary, fold->roster);
	overlap_warn(fold);
	remarks_append(&fold->warnings, fold->roster, json_object_get(summary, "warnings"));
	remarks_append(&fold->advice, fold->roster, json_object_get(summary, "advice"));
	SCOPED_JSON json_t *exact = whole_sections_make(summary, builder);
	whole_metrics_put(&fold->metrics, fold->roster, builder, exact, summary);
	whole_tables_finish(summary, exact);
	sections_merge_end(summary);
	whole_balance_add(summary, builder);
}

json_t *whole_summary(const struct result *result, const struct roster *roster,
		      struct builder *builder)
{
	SCOPED(fold_deinit)
	struct fold fold = { roster, summary_blank(result->meta), .marks_seen = json_object() };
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
