// Combines the streams' metrics, each by the rule that gives what one stream of it all would have.
#include <fnmatch.h>
#include <math.h>

#include "host/summary/gpu_sheet.h"
#include "host/whole/core_shares.h"
#include "host/whole/whole.h"

#define REASONS_SHOWN 3

enum blend {
	BLEND_SUM,
	BLEND_MEAN,    // by its "weight", which is what it is a ratio to; else by CPU time
	BLEND_OF_TIME, // the same, and a stream that lacks it has 0
	BLEND_MOST,
	BLEND_RATE,	// for each second: its amounts are summed, over the whole time
	BLEND_OF_CPUS,	// a share of its host's CPUs, of which each host counts once
	BLEND_OF_CORES, // and two streams may be busy on one core
};

struct way {
	const char *pattern;
	enum blend rule;
	bool per_host; // every stream of a host would see the same, so one of them counts
};

// Anything else goes by its unit.
static const struct way ways[] = {
	{ "CPU Utilization", BLEND_OF_CPUS },
	{ "Physical Core Utilization", BLEND_OF_CORES },
	{ "*GFLOPS", BLEND_RATE },
	{ "Average Running Threads", BLEND_RATE },
	{ "Average Busy CPUs", BLEND_SUM },
	{ GPU_UTILIZATION, BLEND_MEAN, true }, // its value is made again from the ledger
	{ "Peak DRAM *", BLEND_MOST, true },
	{ "Peak *", BLEND_MOST },
	{ "DRAM *", BLEND_SUM, true },
	{ "Thread Imbalance", BLEND_OF_TIME },
};

struct whole_metric {
	char *name;
	json_t *details;
	struct way way;
	bool is_count;
	uint64_t count;
	double sum, weight, least_flagged;
	struct core_shares cores;
};

static struct way way_of(const char *name, const json_t *value, const json_t *details)
{
	static const char *const summed[] = { "s", "B", "J", "W", "GB/s", "/s" };
	struct way way = { NULL, json_is_integer(value) ? BLEND_SUM : BLEND_MEAN };
	ARRAY_EACH(unit, summed)
		if (str_eq(*unit, json_get_text(details, "unit")))
			way.rule = BLEND_SUM;
	if (json_object_get(details, "weight"))
		way.rule = BLEND_MEAN;
	for (size_t i = ARRAY_LEN(ways); i--;)
		if (fnmatch(ways[i].pattern, name, 0) == 0)
			way = ways[i];
	way.per_host |= json_is_true(json_object_get(details, "per_host"));
	return way;
}

static size_t metric_place(struct whole_metrics *metrics, const char *name, const json_t *value,
			   const json_t *details)
{
	if (!json_object_get(metrics->places, name)) {
		struct whole_metric metric = { str_dup(name),
					       json_is_object(details) ? json_deep_copy(details)
								       : json_object(),
					       way_of(name, value, details), json_is_integer(value),
					       .least_flagged = INFINITY };
		json_object_set_new(metrics->places, name,
				    sheet_integer(VEC_PUSH(&metrics->all, metric)));
	}
	return json_get_count(metrics->places, name);
}

// What a flag's limit is, only its maker knows. It is below any value that was flagged.
static void details_add(struct whole_metric *metric, const json_t *details, double value)
{
	json_t *coverage = json_object_get(details, "coverage");
	const json_t *least = json_object_get(metric->details, "coverage");
	if (coverage && (!least || json_number_value(coverage) < json_number_value(least)))
		json_object_set(metric->details, "coverage", coverage);
	if (json_object_get(details, "flag") && value < metric->least_flagged) {
		json_object_set(metric->details, "flag", json_object_get(details, "flag"));
		metric->least_flagged = value;
	}
}

static void value_add(struct whole_metric *metric, const struct member *member, const json_t *part,
		      const char *name, bool is_new_host)
{
	const json_t *details = json_object_get(json_object_get(part, "metric_details"), name);
	const json_t *all = json_object_get(part, "metrics");
	const json_t *target = json_array_get(json_object_get(part, "targets"), 0);
	double value = json_get_number(all, name);
	double seconds = sheet_unpaused_s(part);
	double cpus = MAX(json_get_number(target, "cpus"), 1);
	double weight = json_object_get(details, "weight")
				? json_get_number(details, "weight")
				: MAX(json_get_number(part, "cpu_time_s"), 1e-9);
	details_add(metric, details, value);
	switch (metric->way.rule) {
	case BLEND_SUM:
		metric->sum += value;
		metric->count += MIN(json_get_count(all, name), INT64_MAX - metric->count);
		break;
	case BLEND_MEAN:
	case BLEND_OF_TIME:
		metric->sum += value * weight;
		metric->weight += weight;
		break;
	case BLEND_MOST:
		metric->sum = metric->weight++ ? MAX(metric->sum, value) : value;
		break;
	case BLEND_RATE:
		metric->sum += value * seconds;
		break;
	case BLEND_OF_CPUS:
		metric->sum += value * seconds * cpus;
		metric->weight += is_new_host ? cpus : 0;
		break;
	case BLEND_OF_CORES:
		core_shares_add(&metric->cores, member, part, details);
		break;
	}
}

static void counts_add(struct whole_metrics *metrics, const struct member *member,
		       const json_t *part)
{
	const char *name;
	json_t *event;
	json_object_foreach(json_object_get(part, "events"), name, event) {
		json_t *sum = json_object_get(metrics->events, name);
		bool counted = json_is_integer(json_object_get(event, "count"));
		bool is_repeat =
			counted && json_object_get(event, "per_host") &&
			map_claim(&metrics->on_host, XXH3_64bits(name, strlen(name)), member->host)
				->value++;
		if (!sum || (counted && !json_object_get(sum, "count"))) {
			json_object_set_new(metrics->events, name, json_deep_copy(event));
		} else if (counted && !is_repeat) {
			json_object_set_new(sum, "count",
					    sheet_integer(json_get_count(sum, "count") +
							  json_get_count(event, "count")));
			if (json_get_number(event, "coverage") < json_get_number(sum, "coverage"))
				json_object_set(sum, "coverage",
						json_object_get(event, "coverage"));
		}
	}
}

void whole_metrics_add(struct whole_metrics *metrics, const struct roster *roster, uint32_t place,
		       const json_t *part)
{
	const struct member *member = &roster->at[place];
	const char *name;
	json_t *value;
	bool is_of_hosts = str_eq(json_get_text(part, "analysis"), analysis_system_overview.name);
	if (!metrics->places) {
		metrics->places = json_object();
		metrics->events = json_object();
	}
	json_object_foreach(json_object_get(part, "metrics"), name, value) {
		if (!json_is_number(value))
			continue;
		size_t at = metric_place(
			metrics, name, value,
			json_object_get(json_object_get(part, "metric_details"), name));
		metrics->all.at[at].way.per_host |= is_of_hosts;
		bool is_new_host = !map_claim(&metrics->on_host, at, member->host)->value++;
		if (is_new_host || !metrics->all.at[at].way.per_host)
			value_add(&metrics->all.at[at], member, part, name, is_new_host);
	}
	json_object_foreach(json_object_get(part, "unavailable"), name, value)
		if (json_is_string(value))
			remarks_add(&metrics->unavailable, roster, place, name,
				    json_string_value(value));
	counts_add(metrics, member, part);
}

static double metric_value(const struct whole_metric *metric, const struct builder *builder,
			   const json_t *summary)
{
	double seconds = sheet_unpaused_s(summary);
	switch (metric->way.rule) {
	case BLEND_MEAN:
		return metric->sum / metric->weight;
	case BLEND_OF_TIME:
		return metric->sum / MAX(json_get_number(summary, "cpu_time_s"), metric->weight);
	case BLEND_RATE:
		return metric->sum / seconds;
	case BLEND_OF_CPUS:
		return MIN(metric->sum / metric->weight / seconds, 100);
	case BLEND_OF_CORES:
		return core_shares_percent(&metric->cores, builder, seconds);
	default:
		return metric->sum;
	}
}

static void metric_put(struct whole_metric *metric, const struct roster *roster,
		       const struct builder *builder, json_t *summary)
{
	double value = metric_value(metric, builder, summary);
	json_t *details = metric->is_count && metric->way.rule == BLEND_SUM
				  ? sheet_count(summary, metric->name, metric->count)
			  : metric->is_count ? sheet_count(summary, metric->name,
							   (uint64_t)fmin(fmax(value, 0), 1e18))
					     : sheet_metric(summary, metric->name, "", value);
	json_object_update(details, metric->details);
	json_object_del(details, "weight");
	json_object_del(details, "cores");
	json_object_del(details, "siblings");
	if (!(value + 1e-6 >= metric->least_flagged) || metric->way.rule == BLEND_SUM)
		json_object_del(details, "flag");
	if (metric->way.rule == BLEND_MOST)
		json_object_set_new(
			details, "note",
			json_sprintf("the most of any %s",
				     metric->way.per_host ? "host" : roster_noun(roster)));
	else if (metric->way.per_host && metric->way.rule == BLEND_SUM && roster->hosts > 1)
		json_object_set_new(details, "note", json_string("summed over the hosts"));
}

// Of what one stream measures for its host, the others' lack is none.
static void served_drop(struct whole_metrics *metrics, const struct roster *roster,
			struct remark *remark)
{
	const json_t *place = json_object_get(metrics->places, remark->topic);
	uint64_t at = (uint64_t)json_integer_value(place);
	if (!(place ? metrics->all.at[at].way : way_of(remark->topic, NULL, NULL)).per_host)
		return;
	at = place ? at : XXH3_64bits(remark->topic, strlen(remark->topic));
	size_t kept = 0;
	for (size_t i = 0; i < remark->places.len; i++)
		if (!map_claim(&metrics->on_host, at, roster->at[remark->places.at[i]].host)
			     ->value++)
			remark->places.at[kept++] = remark->places.at[i];
	remark->places.len = kept;
}

static void text_extend(json_t *texts, const char *key, const char *between, const char *more)
{
	const char *text = json_get_text(texts, key);
	json_object_set_new(texts, key, json_sprintf("%s%s%s", text, *text ? between : "", more));
}

// A metric that only some streams lack stays, with a warning of whom it leaves out.
static void unavailable_put(struct whole_metrics *metrics, const struct roster *roster,
			    const json_t *exact, json_t *summary)
{
	SCOPED_JSON json_t *kinds = json_object();
	SCOPED_JSON json_t *left_out = json_object();
	SCOPED_JSON json_t *shown = json_object();
	json_t *unavailable = json_object_get(summary, "unavailable");
	for (size_t i = 0; i < metrics->unavailable.len; i++) {
		struct remark *remark = &metrics->unavailable.at[i];
		served_drop(metrics, roster, remark);
		json_object_set_new(kinds, remark->topic,
				    sheet_integer(json_get_count(kinds, remark->topic) +
						  (remark->places.len > 0)));
	}
	for (size_t i = 0; i < metrics->unavailable.len; i++) {
		const struct remark *remark = &metrics->unavailable.at[i];
		const char *name = remark->topic;
		if (!remark->places.len || json_object_get(json_object_get(exact, "metrics"), name))
			continue;
		SCOPED_FREE char *who = roster_text(roster, &remark->places);
		SCOPED_FREE char *text = str_format("%s: %s", who, remark->text);
		uint64_t nth = json_get_count(shown, name);
		json_object_set_new(shown, name, sheet_integer(nth + 1));
		if (json_object_get(metrics->places, name))
			text_extend(left_out, text, ", ", name);
		else if (nth < REASONS_SHOWN)
			text_extend(unavailable, name, ". ",
				    json_get_count(kinds, name) > 1 ? text : remark->text);
	}
	const char *text;
	json_t *names;
	json_object_foreach(left_out, text, names)
		sheet_warn(summary, "%s leave%s out %s", json_string_value(names),
			   strstr(json_string_value(names), ", ") ? "" : "s", text);
}

void whole_metrics_put(struct whole_metrics *metrics, const struct roster *roster,
		       const struct builder *builder, const json_t *exact, json_t *summary)
{
	for (size_t i = 0; i < metrics->all.len; i++)
		metric_put(&metrics->all.at[i], roster, builder, summary);
	json_object_update(json_object_get(summary, "metrics"), json_object_get(exact, "metrics"));
	json_object_update(json_object_get(summary, "metric_details"),
			   json_object_get(exact, "metric_details"));
	unavailable_put(metrics, roster, exact, summary);
}

void whole_metrics_deinit(struct whole_metrics *metrics)
{
	for (size_t i = 0; i < metrics->all.len; i++) {
		free(metrics->all.at[i].name);
		json_decref(metrics->all.at[i].details);
		core_shares_deinit(&metrics->all.at[i].cores);
	}
	VEC_FREE(&metrics->all);
	json_decref(metrics->places);
	json_decref(metrics->events);
	map_deinit(&metrics->on_host);
	remarks_deinit(&metrics->unavailable);
}
