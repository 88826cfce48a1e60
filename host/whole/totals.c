// The sums of the streams' summaries, and their marks and pauses.
#include "host/profile/few_samples.h"
#include "host/whole/whole.h"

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
			sheet_real(json_get_number(sum, key) + json_get_number(part, key)));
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
static void marks_add(json_t *summary, json_t *seen, const struct member *member,
		      const json_t *part)
{
	SCOPED_JSON json_t *own = json_object();
	json_t *marks = json_object_get(summary, "marks");
	size_t i;
	json_t *mark;
	json_array_foreach(json_object_get(part, "marks"), i, mark) {
		const char *label = json_get_text(mark, "label");
		json_object_set_new(own, label, sheet_integer(json_get_count(own, label) + 1));
		if (json_get_count(own, label) <= json_get_count(seen, label))
			continue;
		json_object_set(seen, label, json_object_get(own, label));
		json_t *shifted = moment_shifted(mark, member);
		size_t at = json_array_size(marks);
		while (at && json_get_number(json_array_get(marks, at - 1), "time_s") >
				     json_get_number(shifted, "time_s"))
			at--;
		json_array_insert_new(marks, at, shifted);
	}
}

// The whole is paused as little as any of its streams is.
static void pauses_add(json_t *summary, const struct member *member, const json_t *part)
{
	double paused = json_get_number(part, "paused_s");
	json_t *pauses = json_object_get(summary, "pauses");
	size_t i;
	json_t *pause;
	if (json_is_number(json_object_get(summary, "paused_s")) &&
	    paused >= json_get_number(summary, "paused_s"))
		return;
	json_object_set_new(summary, "paused_s", sheet_real(paused));
	json_array_clear(pauses);
	json_array_foreach(json_object_get(part, "pauses"), i, pause)
		json_array_append_new(pauses, moment_shifted(pause, member));
}

static void next_analyses_join(json_t *summary, const json_t *part)
{
	size_t i;
	json_t *name;
	json_array_foreach(json_object_get(part, "next_analyses"), i, name) {
		if (!json_object_get(summary, "next_analyses"))
			json_object_set_new(summary, "next_analyses", json_array());
		json_t *all = json_object_get(summary, "next_analyses");
		size_t at = 0;
		while (at < json_array_size(all) && !json_equal(json_array_get(all, at), name))
			at++;
		if (at == json_array_size(all))
			json_array_append(all, name);
	}
}

void whole_totals_add(json_t *summary, json_t *marks_seen, const struct member *member,
		      const json_t *part)
{
	totals_add(summary, part);
	next_analyses_join(summary, part);
	marks_add(summary, marks_seen, member, part);
	pauses_add(summary, member, part);
}

void whole_few_samples_unwarn(const json_t *part)
{
	SCOPED_FREE char *few = few_samples_of_summary(part);
	json_t *warnings = json_object_get(part, "warnings");
	for (size_t i = json_array_size(warnings); few && i--;) {
		const char *text = json_string_value(json_array_get(warnings, i));
		if (text && str_eq(text, few))
			json_array_remove(warnings, i);
	}
}

void whole_few_samples_warn(json_t *summary)
{
	SCOPED_FREE char *few = few_samples_of_summary(summary);
	if (few)
		sheet_warn(summary, "%s", few);
}
