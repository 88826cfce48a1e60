// Puts together the summaries of the analyses that count events.
#include "host/summary/measured.h"
#include "sonde/clock.h"

// A kind of core with less of the time cannot move a total, and has too little to stand alone.
#define KIND_MIN_SHARE 0.01

static void events_list(struct measured *run)
{
	json_t *events = json_object();
	for (size_t i = 0; i < run->counts.len; i++) {
		const struct event_count *count = &run->counts.at[i];
		SCOPED_JSON json_t *name = json_text(count->name);
		json_t *event = json_pack("{s:o}", "coverage", sheet_real(count->coverage));
		if (count->problem)
			json_object_set_new(event, "problem", json_text(count->problem));
		else
			json_object_set_new(event, "count", sheet_count_of(count->value));
		if (count->event->period)
			json_object_set_new(event, "period", sheet_integer(count->event->period));
		if (count->event->data_access)
			json_object_set_new(event, "data_access", json_true());
		if (count->group->uncore)
			sheet_per_host(event);
		json_object_set_new(events, json_string_value(name), event);
	}
	json_object_set_new(run->summary, "events", events);
}

static unsigned unused_kinds_find(const struct measured *run)
{
	SCOPED_FREE double *times = mem_zalloc(run->machine.core_kinds, sizeof(*times));
	double total = 0;
	unsigned unused = 0;
	for (size_t kind = 0; kind < run->machine.core_kinds; kind++) {
		bool known = false;
		for (size_t i = 0; i < run->counts.len; i++) {
			const struct event_count *count = &run->counts.at[i];
			SCOPED_FREE char *pmu = pb_to_text(count->group->pmu);
			if (!str_eq(pmu, run->machine.pmus.at[kind].name))
				continue;
			known |= count->opened;
			times[kind] = MAX(times[kind], (double)count->enabled_ns);
		}
		if (!known)
			return 0;
		total += times[kind];
	}
	for (size_t kind = 0; kind < run->machine.core_kinds; kind++)
		unused |= (unsigned)(times[kind] < total * KIND_MIN_SHARE) << kind;
	return unused;
}

static void named_events_add(struct measured *run)
{
	for (size_t i = 0; i < run->counts.len; i++) {
		const struct event_count *count = &run->counts.at[i];
		if (count->problem) {
			sheet_unavailable(run->summary, count->name, "%s", count->problem);
			continue;
		}
		json_t *details =
			sheet_count(run->summary, count->name, (uint64_t)MIN(count->value, 1e18));
		sheet_coverage(details, count->coverage);
		if (count->group->uncore)
			sheet_per_host(details);
	}
	function_events_add(run);
}

static void snapshot_add(struct measured *run)
{
	usage_add(run, true);
	hardware_metrics_add(run);
	next_analyses_add(run);
}

static void uarch_add(struct measured *run)
{
	hardware_metrics_add(run);
	function_metrics_add(run);
}

static void hpc_add(struct measured *run)
{
	usage_add(run, true);
	parallelism_add(run);
	hardware_metrics_add(run);
	bandwidth_add(run);
}

static void memory_add(struct measured *run)
{
	usage_add(run, false);
	hardware_metrics_add(run);
	bandwidth_add(run);
	function_metrics_add(run);
	accesses_add(run);
}

static const struct recipe {
	const struct analysis *analysis;
	void (*add)(struct measured *run);
} recipes[] = {
	{ &analysis_snapshot, snapshot_add },
	{ &analysis_uarch, uarch_add },
	{ &analysis_hpc, hpc_add },
	{ &analysis_memory, memory_add },
	{ &analysis_runsa, named_events_add },
};

void metrics_section(json_t *summary, const struct findings *findings)
{
	const struct stream *stream = findings->stream;
	ARRAY_EACH(recipe, recipes) {
		if (!stream->begin ||
		    !str_eq(recipe->analysis->name, json_get_text(summary, "analysis")))
			continue;
		struct measured run = {
			summary,
			findings,
			recipe->analysis,
			.seconds = sheet_unpaused_s(summary),
			.cpu_seconds =
				stream->counters ? ns_to_s(stream->counters->task_clock_ns) : 0,
		};
		run.busy_seconds = run.cpu_seconds +
				   (stream->counters ? ns_to_s(stream->counters->protected_ns) : 0);
		machine_init(&run.machine, stream_facts(stream));
		event_counts_init(&run.counts, stream->begin->plan, stream->counts);
		run.unused_kinds = unused_kinds_find(&run);
		events_list(&run);
		recipe->add(&run);
		event_counts_deinit(&run.counts);
		machine_deinit(&run.machine);
	}
}
