#include "host/pmu/row_metrics.h"

#include <math.h>

#include "host/pmu/event.h"

// Of cycles. With these, chance moves a ratio by about a fifth, and a share by three points.
#define RATIO_SAMPLES_MIN 50
#define SHARE_SAMPLES_MIN 200

struct row {
	const struct row_metrics *metrics;
	const uint64_t *weights; // NULL for the whole run
	double cycle_samples[CORE_KINDS_MAX];
};

json_t *row_metrics_describe(const struct machine *machine, unsigned unused_kinds,
			     const char *symbols)
{
	json_t *kinds = json_array();
	for (size_t i = 0; i < machine->core_kinds; i++)
		json_array_append_new(kinds, json_pack("{s:o, s:s, s:b}", "name",
						       json_text(machine->pmus.at[i].name),
						       "family", machine->pmus.at[i].family->name,
						       "used", !(unused_kinds >> i & 1)));
	return json_pack("{s:i, s:I, s:I, s:I, s:b, s:o, s:s}", "vendor", machine->id.vendor,
			 "family", (json_int_t)machine->id.family, "model",
			 (json_int_t)machine->id.model, "stepping",
			 (json_int_t)machine->id.stepping, "smt", machine->smt, "cores", kinds,
			 "function_metrics", symbols);
}

static struct reading row_read(struct gauge *gauge, struct gauge_use use)
{
	struct row *row = gauge->context;
	const struct row_metrics *metrics = row->metrics;
	SCOPED_FREE char *name = event_name(gauge->machine, use.pmu, use.event->event);
	const json_t *event = json_object_get(metrics->events, name);
	uint64_t period = json_get_count(event, "period");
	struct reading reading = { (double)json_get_count(event, "count"),
				   json_get_number(event, "coverage") };
	if (!period || !json_object_get(event, "count") ||
	    (reading.value == 0 && !(use.event->flags & MAY_BE_ZERO)))
		return (struct reading){ .lack = LACK_EVENT, .reason = "" };
	if (!row->weights)
		return reading;
	reading.value = 0;
	for (size_t i = 0; i < metrics->name_count; i++)
		if (str_eq(metrics->names[i], name))
			reading.value = (double)row->weights[i];
	if (str_eq(use.event->symbol, "cycles"))
		row->cycle_samples[use.pmu - gauge->machine->pmus.at] =
			reading.value * reading.coverage / (double)period;
	return reading;
}

static void row_measure(struct row *row, struct measures *measures)
{
	const struct row_metrics *metrics = row->metrics;
	SCOPED(gauge_deinit)
	struct gauge gauge = { &metrics->machine, row_read, row, metrics->unused_kinds };
	metrics_measure(&gauge, metrics->symbols, measures);
	for (size_t i = 0; i < measures->len; i++)
		measures->at[i].reading.reason = NULL;
}

void row_metrics_init(struct row_metrics *metrics, const json_t *summary, const char *const *names,
		      size_t name_count)
{
	const json_t *pmu = json_object_get(summary, "pmu");
	const json_t *kinds = json_object_get(pmu, "cores");
	struct machine *machine = &metrics->machine;
	struct measures all = { 0 };
	*metrics = (struct row_metrics){ .events = json_object_get(summary, "events"),
					 .symbols = json_get_text(pmu, "function_metrics"),
					 .names = names,
					 .name_count = name_count };
	machine->id = (struct cpu_id){ (enum vendor)json_get_count(pmu, "vendor"),
				       (uint32_t)json_get_count(pmu, "family"),
				       (uint32_t)json_get_count(pmu, "model"),
				       (uint32_t)json_get_count(pmu, "stepping") };
	machine->smt = json_is_true(json_object_get(pmu, "smt"));
	machine->core_kinds = MIN(json_array_size(kinds), CORE_KINDS_MAX);
	for (size_t i = 0; i < machine->core_kinds; i++) {
		const json_t *kind = json_array_get(kinds, i);
		struct pmu core = { str_dup(json_get_text(kind, "name")), .kind = PMU_CORE };
		family_assign(machine, &core, machine->core_kinds > 1);
		VEC_PUSH(&machine->pmus, core);
		metrics->unused_kinds |= (unsigned)json_is_false(json_object_get(kind, "used"))
					 << i;
	}
	if (machine->core_kinds)
		row_measure(&(struct row){ metrics }, &all);
	for (size_t i = 0; i < all.len; i++)
		if (!all.at[i].reading.lack)
			VEC_PUSH(&metrics->columns, all.at[i]);
	VEC_FREE(&all);
}

void row_metrics_deinit(struct row_metrics *metrics)
{
	VEC_FREE(&metrics->columns);
	machine_deinit(&metrics->machine);
}

static bool is_founded(const struct row *row, const struct measure *measure)
{
	double samples = 0;
	for (size_t kind = 0; kind < row->metrics->machine.core_kinds; kind++)
		if (!measure->pmu || measure->pmu == &row->metrics->machine.pmus.at[kind])
			samples += row->cycle_samples[kind];
	enum metric_role role = measure->metric->role;
	return role == METRIC_COUNT ||
	       samples >= (role == METRIC_SHARE ? SHARE_SAMPLES_MIN : RATIO_SAMPLES_MIN);
}

void row_metrics_measure(const struct row_metrics *metrics, const uint64_t *weights, double *values)
{
	struct row row = { metrics, weights };
	struct measures all = { 0 };
	if (metrics->columns.len)
		row_measure(&row, &all);
	for (size_t column = 0; column < metrics->columns.len; column++) {
		const struct measure *wanted = &metrics->columns.at[column];
		values[column] = NAN;
		for (size_t i = 0; i < all.len; i++)
			if (all.at[i].metric == wanted->metric && all.at[i].pmu == wanted->pmu &&
			    !all.at[i].reading.lack && is_founded(&row, wanted))
				values[column] = all.at[i].reading.value;
	}
	VEC_FREE(&all);
}
