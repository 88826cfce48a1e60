#include "host/replay/hits.h"

#include <linux/perf_event.h>

#include "host/profile/thread_tracks.h"
#include "host/replay/data_source.h"
#include "host/replay/task_rows.h"

// Keeps sums of weights far from overflow.
#define WEIGHT_MAX (UINT64_C(1) << 44)

struct planned_event {
	const Pb__Event *event;
	double scale;	  // makes up for the time that it was not on its PMU
	uint32_t row;	  // in the profile, plus one; 0 before its first hit
	uint32_t latency; // the same, for the cycles that its accesses took
};

struct hits {
	const struct stream *stream;
	struct modules *modules;
	VEC(struct planned_event) planned;
	double ns_per_cycle;
	struct switch_vec switches;
	struct task_rows *tasks;
};

static void planned_list(struct hits *hits, const Pb__Plan *plan, const Pb__Counts *counts)
{
	SCOPED_FREE size_t *firsts = mem_zalloc(plan->n_groups, sizeof(*firsts));
	for (size_t group = 0; group < plan->n_groups; group++) {
		firsts[group] = hits->planned.len;
		for (size_t i = 0; i < plan->groups[group]->n_events; i++)
			VEC_PUSH(&hits->planned, { plan->groups[group]->events[i], 1 });
	}
	for (size_t i = 0; counts && i < counts->n_parts; i++) {
		const Pb__Counts__Part *part = counts->parts[i];
		if (part->group >= plan->n_groups || !part->running_ns ||
		    part->running_ns >= part->enabled_ns)
			continue;
		for (size_t j = 0; j < part->n_events; j++)
			if (hits->planned.at &&
			    part->events[j] < plan->groups[part->group]->n_events)
				hits->planned.at[firsts[part->group] + part->events[j]].scale =
					(double)part->enabled_ns / (double)part->running_ns;
	}
}

// The cycles of all samples took the time that the kernel counted, less what could not be sampled.
static double ns_per_cycle(const Pb__Plan *plan, const Pb__Counters *counters)
{
	if (!counters || !counters->sampled_cycles)
		return 0;
	uint64_t ns = counters->task_clock_ns;
	if (!plan->sample_kernel)
		ns -= MIN(ns, counters->system_ns);
	double taken = (double)counters->cycle_samples;
	return (double)ns / (double)counters->sampled_cycles * taken /
	       MAX(taken + (double)counters->ring_lost, 1);
}

static uint32_t row_find(struct builder *builder, uint32_t *row, const Pb__Event *event,
			 const char *suffix)
{
	if (!*row) {
		SCOPED_FREE char *own = pb_to_text(event->name);
		SCOPED_FREE char *name = str_format("%s%s", own, suffix);
		bool is_clock = event->type == PERF_TYPE_SOFTWARE &&
				event->config <= PERF_COUNT_SW_TASK_CLOCK;
		*row = 1 +
		       builder_event(builder, name, is_clock ? EVENT_UNIT_NS : EVENT_UNIT_COUNT);
	}
	return *row - 1;
}

// Reports fall back on the first event, so the order is the plan's and not that of first hits.
static void rows_reserve(struct hits *hits)
{
	VEC_EACH(planned, &hits->planned)
		if (planned->event->period || planned->event->frequency)
			row_find(hits->modules->builder, &planned->row, planned->event, "");
}

struct hits *hits_create(const struct stream *stream, struct modules *modules)
{
	struct hits *hits = MEM_NEW(struct hits);
	hits->stream = stream;
	hits->modules = modules;
	hits->tasks = task_rows_create(stream, modules->builder);
	if (stream->begin) {
		planned_list(hits, stream->begin->plan, stream->counts);
		rows_reserve(hits);
		hits->ns_per_cycle = ns_per_cycle(stream->begin->plan, stream->counters);
	}
	return hits;
}

static uint64_t weight_scale(uint64_t weight, double scale)
{
	return (uint64_t)MIN((double)weight * scale + 0.5, (double)WEIGHT_MAX);
}

static void planned_hit(struct hits *hits, struct hit hit, struct extra_count count,
			uint64_t latency)
{
	struct builder *builder = hits->modules->builder;
	if (count.event < EXTRA_PLANNED || count.event - EXTRA_PLANNED >= hits->planned.len ||
	    !count.weight)
		return;
	struct planned_event *planned = &hits->planned.at[count.event - EXTRA_PLANNED];
	hit.event = row_find(builder, &planned->row, planned->event, "");
	hit.weight = weight_scale(count.weight, planned->scale);
	builder_hit(builder, &hit);
	if (!latency)
		return;
	hit.event = row_find(builder, &planned->latency, planned->event, EVENT_LATENCY_SUFFIX);
	hit.weight = weight_scale(hit.weight, (double)latency);
	builder_hit(builder, &hit);
}

// "LEVEL", "MAPPING" or "LEVEL: MAPPING".
static uint32_t access_name(struct builder *builder, const struct extra *extra)
{
	const char *level = data_source_level(extra->source);
	char name[EXTRA_LABEL_MAX_BYTES + 64];
	if (!extra->label.left)
		return builder_string(builder, level);
	snprintf(name, sizeof(name), "%s%s%.*s", level ? level : "", level ? ": " : "",
		 (int)extra->label.left, (const char *)extra->label.at);
	return builder_string(builder, name);
}

static void event_sample_add(struct hits *hits, const struct unwound_item *item,
			     const struct extra *extra)
{
	struct hit hit = { .stack = item->stack,
			   .thread = item->thread,
			   .cpu = item->cpu,
			   .object = access_name(hits->modules->builder, extra),
			   .time_us = item->time_us };
	planned_hit(hits, hit, (struct extra_count){ extra->event, extra->weight }, extra->latency);
	hit.object = 0;
	for (size_t i = 0; i < extra->other_count; i++)
		planned_hit(hits, hit, extra->others[i], 0);
}

static uint64_t cycles_ns(const struct hits *hits, uint64_t cycles)
{
	// A stream that was cut before its first counters has only the nominal interval.
	if (hits->ns_per_cycle == 0)
		return hits->stream->begin ? MIN(hits->stream->begin->plan->period_ns, WEIGHT_MAX)
					   : 0;
	return weight_scale(cycles, hits->ns_per_cycle);
}

static void switch_add(struct hits *hits, const struct unwound_item *item,
		       const struct extra *extra)
{
	if (extra->event <= EXTRA_AWAKE || extra->event == EXTRA_WOKEN_STACK)
		waits_add(&hits->switches, hits->modules->builder,
			  (struct switch_item){ .time_us = item->time_us,
						.address = extra->address,
						.thread = item->thread,
						.stack = item->stack,
						.span_us = (uint32_t)MIN(extra->weight, UINT32_MAX),
						.place = (uint32_t)extra->source,
						.place_span_us =
							(uint16_t)MIN(extra->latency, UINT16_MAX),
						.cpu = (uint16_t)item->cpu,
						.event = (uint8_t)extra->event,
						.truncated = item->truncated });
}

struct item_worth hits_add(struct hits *hits, const struct unwound_item *item)
{
	struct extra extra;
	struct extra_count others[EXTRA_OTHERS_MAX];
	if (!extra_parse(item->extra, &extra, others))
		return (struct item_worth){ 0 };
	if (extra.event == EXTRA_TASK_LAUNCH || extra.event == EXTRA_TASK_END) {
		task_rows_add(hits->tasks, item, &extra);
		return (struct item_worth){ 0 };
	}
	if (!extra_is_sample(extra.event)) {
		switch_add(hits, item, &extra);
		return (struct item_worth){ 0 };
	}
	event_sample_add(hits, item, &extra);
	return (struct item_worth){
		.is_sample = true,
		.cpu_ns = extra.event == EXTRA_CPU_TIME ? MIN(extra.weight, WEIGHT_MAX)
			  : extra.event == EXTRA_CYCLES ? cycles_ns(hits, extra.weight)
							: 0,
	};
}

void hits_finish(struct hits *hits, struct wait_tally *tally)
{
	*tally = (struct wait_tally){ 0 };
	waits_settle(&hits->switches, hits->modules, tally);
	task_rows_finish(hits->tasks);
	thread_tracks_settle(hits->modules->builder);
	VEC_FREE(&hits->planned);
	free(hits);
}
