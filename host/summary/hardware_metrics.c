// An analysis's metrics of hardware events for the whole run.
#include <math.h>

#include "host/pmu/metrics.h"
#include "host/summary/measured.h"
#include "sonde/clock.h"

static struct reading run_read(struct gauge *gauge, struct gauge_use use)
{
	const struct measured *run = gauge->context;
	SCOPED_FREE char *name = event_name(gauge->machine, use.pmu, use.event->event);
	const struct event_count *count = event_counts_find(&run->counts, name);
	if (!count) {
		struct event event;
		SCOPED(err_release)
		struct err *err = event_from_definition(gauge->machine, use.pmu, use.event, &event);
		return gauge_lack(gauge, LACK_EVENT, "%s", err ? err->message : NO_EVENTS_REASON);
	}
	if (count->problem)
		return gauge_lack(gauge, LACK_COUNT, "%s", count->problem);
	if (!count->raw && !(use.event->flags & MAY_BE_ZERO))
		return gauge_lack(gauge, LACK_COUNT,
				  "the event %s counted nothing, so this PMU seems to lack it; use "
				  "bare metal if this is a virtual machine",
				  name);
	return (struct reading){ count->value, count->coverage };
}

// What a metric is a ratio to. For those of time, and where that is unknown, it has no value.
static struct reading denominator(struct gauge *gauge, const struct measure *measure)
{
	static const char *const ratios[][2] = {
		{ "cpi", "instructions" },	 { "llc_per_kilo", "instructions" },
		{ "vectorization", "all_fp" },	 { "branch_miss_rate", "branches" },
		{ "frontend_stalls", "cycles" }, { "backend_stalls", "cycles" },
	};
	const char *symbol = measure->metric->role == METRIC_SHARE ? "cycles" : NULL;
	ARRAY_EACH(ratio, ratios)
		if (str_eq((*ratio)[0], measure->metric->symbol))
			symbol = (*ratio)[1];
	if (str_eq(measure->metric->symbol, "frequency"))
		return (struct reading){ gauge->cpu_seconds };
	return !symbol	      ? (struct reading){ .lack = LACK_FORMULA }
	       : measure->pmu ? gauge_symbol(gauge, measure->pmu, symbol)
			      : gauge_total(gauge, symbol);
}

static void measure_put(json_t *summary, struct gauge *gauge, const struct measure *measure,
			bool under_parent)
{
	const struct metric *metric = measure->metric;
	double value = measure->reading.value;
	SCOPED_FREE char *title = measure_title(measure);
	if (measure->reading.lack) {
		sheet_unavailable(summary, title, "%s", measure->reading.reason);
		return;
	}
	json_t *details = metric->role == METRIC_COUNT
				  ? sheet_count(summary, title, (uint64_t)MIN(value, 1e18))
				  : sheet_metric(summary, title, metric->unit, value);
	sheet_coverage(details, measure->reading.coverage);
	struct reading weight = denominator(gauge, measure);
	if (!weight.lack)
		sheet_weigh(details, weight.value);
	if (under_parent)
		json_object_set_new(details, "level", json_integer(1));
	if (measure->flagged)
		json_object_set_new(details, "flag", json_string(metric->sentence));
}

void hardware_metrics_add(struct measured *run)
{
	const Pb__Counters *counters = run->findings->stream->counters;
	SCOPED(gauge_deinit)
	struct gauge gauge = { &run->machine,	  run_read,	run,
			       run->unused_kinds, run->seconds, run->cpu_seconds };
	struct measures measures = { 0 };
	const char *parent = "";
	// Cycles outside the kernel go with the time outside it.
	if (!run->machine.may_see_kernel)
		gauge.cpu_seconds =
			counters && counters->has_system_ns
				? MAX(run->cpu_seconds - ns_to_s(counters->system_ns), 0)
				: NAN;
	metrics_measure(&gauge, run->analysis->run_metrics, &measures);
	for (size_t i = 0; i < measures.len; i++) {
		const struct metric *metric = measures.at[i].metric;
		measure_put(run->summary, &gauge, &measures.at[i],
			    metric->parent && str_eq(metric->parent, parent));
		parent = metric->parent ? parent : metric->symbol;
	}
	VEC_FREE(&measures);
	if (run->machine.core_kinds && !run->machine.may_see_kernel)
		sheet_advice(run->summary,
			     "hardware events leave out the kernel, which this user may "
			     "not see; add -sudo to count it too");
}
