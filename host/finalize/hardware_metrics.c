// An analysis's metrics of hardware events, for the run and for its top functions.
#include <math.h>

#include "host/finalize/measured.h"
#include "host/pmu/row_metrics.h"
#include "sonde/clock.h"

#define TOP_FUNCTIONS 10

static struct reading run_read(struct gauge *gauge, struct gauge_use use)
{
	const struct measured *run = gauge->context;
	SCOPED_FREE char *name = event_name(gauge->machine, use.pmu, use.event->event);
	const struct event_count *count = event_counts_find(&run->counts, name);
	if (!count) {
		struct event event;
		SCOPED(err_release)
		struct err *err = event_from_definition(gauge->machine, use.pmu, use.event, &event);
		return gauge_lack(gauge, LACK_EVENT, "%s",
				  err ? err->message
				      : "this collection has no hardware events; collect without "
					"sampling-mode=ptrace");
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

static void measure_put(json_t *summary, const struct measure *measure, bool under_parent)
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
		measure_put(run->summary, &measures.at[i],
			    metric->parent && str_eq(metric->parent, parent));
		parent = metric->parent ? parent : metric->symbol;
	}
	VEC_FREE(&measures);
	if (run->machine.core_kinds && !run->machine.may_see_kernel)
		sheet_advice(run->summary,
			     "hardware events leave out the kernel, which this user may "
			     "not see; add -sudo to count it too");
}

struct function_row {
	uint32_t function;
	double *values; // one for each column
	double rank;
};

struct function_rows {
	struct row_metrics metrics;
	VEC(struct function_row) rows;
};

static int rank_compare(const void *left, const void *right)
{
	const struct function_row *a = left;
	const struct function_row *b = right;
	return a->rank != b->rank ? ORDER(b->rank, a->rank) : ORDER(a->function, b->function);
}

// Functions are ranked by the first column, which is a count.
static void rows_make(const struct builder *builder, struct function_rows *table)
{
	size_t events = builder->event_name.len;
	struct map weights_of = { 0 };
	for (size_t i = 0; i < builder->hit_event.len; i++) {
		struct map_slot *slot = map_claim(
			&weights_of, builder_leaf_function(builder, builder->hit_stack.at[i]), 0);
		if (!slot->pointer)
			slot->pointer = mem_zalloc(events, sizeof(uint64_t));
		((uint64_t *)slot->pointer)[builder->hit_event.at[i]] += builder->hit_weight.at[i];
	}
	MAP_EACH(slot, &weights_of) {
		double *values = mem_zalloc(table->metrics.columns.len, sizeof(*values));
		row_metrics_measure(&table->metrics, slot->pointer, values);
		VEC_PUSH(&table->rows,
			 { (uint32_t)slot->key_a, values, isnan(values[0]) ? 0 : values[0] });
		free(slot->pointer);
	}
	map_deinit(&weights_of);
	VEC_SORT(&table->rows, rank_compare);
}

static bool belongs(const struct measure *column, const struct pmu *pmu, bool level_two)
{
	return column->pmu ? column->pmu == pmu && !column->metric->parent != level_two
			   : !column->metric->parent != level_two;
}

static void table_put(struct measured *run, const struct function_rows *table,
		      const struct pmu *pmu, bool level_two)
{
	const struct builder *builder = run->findings->builder;
	const struct measures *columns = &table->metrics.columns;
	bool hybrid = run->machine.core_kinds > 1;
	bool any = false;
	bool per_kind = false;
	for (size_t i = 0; i < columns->len; i++) {
		per_kind |= columns->at[i].pmu != NULL;
		any |= belongs(&columns->at[i], pmu, level_two) && (columns->at[i].pmu || !hybrid);
	}
	if (!any && (per_kind || level_two || pmu != table->metrics.machine.pmus.at))
		return;
	SCOPED_FREE char *title = str_format(
		"%s by function%s%s", level_two ? "Level 2" : "Metrics",
		per_kind ? ", with the shares of each " : "", per_kind ? pmu_label(pmu) : "");
	json_t *sheet = sheet_table(run->summary, title);
	sheet_column(sheet, "Function", "");
	for (size_t i = 0; i < columns->len; i++)
		if (belongs(&columns->at[i], pmu, level_two))
			sheet_column(sheet, columns->at[i].metric->short_title,
				     columns->at[i].metric->unit);
	for (size_t r = 0; r < MIN(table->rows.len, TOP_FUNCTIONS); r++) {
		const struct function_row *row = &table->rows.at[r];
		bool filled = false;
		SCOPED_JSON json_t *cells = json_pack(
			"[o]",
			json_text(builder_text(builder, builder->function_name.at[row->function])));
		for (size_t i = 0; i < columns->len; i++) {
			if (!belongs(&columns->at[i], pmu, level_two))
				continue;
			bool is_count = columns->at[i].metric->role == METRIC_COUNT;
			filled |= is_count ? row->values[i] > 0 : !isnan(row->values[i]);
			json_array_append_new(cells, is_count ? sheet_count_of(row->values[i])
							      : sheet_real(row->values[i]));
		}
		if (filled)
			json_array_extend(sheet_row(sheet), cells);
	}
}

void function_metrics_add(struct measured *run)
{
	const struct builder *builder = run->findings->builder;
	SCOPED_FREE const char **names = mem_zalloc(builder->event_name.len, sizeof(*names));
	struct function_rows table = { 0 };
	for (size_t i = 0; i < builder->event_name.len; i++)
		names[i] = builder_text(builder, builder->event_name.at[i]);
	json_object_set_new(run->summary, "pmu",
			    row_metrics_describe(&run->machine, run->unused_kinds,
						 run->analysis->function_metrics));
	row_metrics_init(&table.metrics, run->summary, names, builder->event_name.len);
	if (table.metrics.columns.len)
		rows_make(builder, &table);
	for (size_t kind = 0; kind < table.metrics.machine.core_kinds && table.rows.len; kind++) {
		table_put(run, &table, &table.metrics.machine.pmus.at[kind], false);
		table_put(run, &table, &table.metrics.machine.pmus.at[kind], true);
	}
	for (size_t i = 0; i < table.rows.len; i++)
		free(table.rows.at[i].values);
	VEC_FREE(&table.rows);
	row_metrics_deinit(&table.metrics);
}
