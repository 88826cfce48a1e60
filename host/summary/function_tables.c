// The summary's tables of the functions with the most events.
#include <math.h>

#include "host/pmu/row_metrics.h"
#include "host/summary/measured.h"
#include "host/summary/remade.h"

#define TOP_FUNCTIONS 10
#define EVENT_COLUMNS 4

struct function_row {
	uint32_t function;
	uint64_t *weights; // one for each of the profile's events
	double *values;	   // one for each column of metrics
	double rank;
};

VEC_DECLARE(function_rows, struct function_row);

// Which columns of metrics make one table.
struct selection {
	const struct row_metrics *metrics;
	const struct pmu *pmu;
	bool level_two;
};

static void rows_make(const struct builder *builder, struct function_rows *rows)
{
	struct map places = { 0 };
	for (size_t i = 0; i < builder->hit_event.len; i++) {
		uint32_t function = builder_leaf_function(builder, builder->hit_stack.at[i]);
		struct map_slot *slot = map_claim(&places, function, 0);
		if (!slot->pointer) {
			slot->pointer = mem_zalloc(builder->event_name.len, sizeof(uint64_t));
			VEC_PUSH(rows, { function, slot->pointer });
		}
		((uint64_t *)slot->pointer)[builder->hit_event.at[i]] += builder->hit_weight.at[i];
	}
	map_deinit(&places);
}

static void rows_deinit(struct function_rows *rows)
{
	for (size_t i = 0; i < rows->len; i++) {
		free(rows->at[i].weights);
		free(rows->at[i].values);
	}
	VEC_FREE(rows);
}

static int rank_compare(const void *left, const void *right)
{
	const struct function_row *a = left;
	const struct function_row *b = right;
	return a->rank != b->rank ? ORDER(b->rank, a->rank) : ORDER(a->function, b->function);
}

static bool is_selected(const struct selection *selection, size_t column)
{
	const struct measure *measure = &selection->metrics->columns.at[column];
	return (!measure->pmu || measure->pmu == selection->pmu) &&
	       (measure->metric->parent != NULL) == selection->level_two;
}

// A row with no value is left out.
static void metric_row_put(json_t *table, const char *name, const double *values,
			   const struct selection *selection)
{
	const struct measures *columns = &selection->metrics->columns;
	SCOPED_JSON json_t *cells = json_pack("[o]", json_text(name));
	bool filled = false;
	for (size_t i = 0; i < columns->len; i++) {
		if (!is_selected(selection, i))
			continue;
		bool is_count = columns->at[i].metric->role == METRIC_COUNT;
		filled |= is_count ? values[i] > 0 : !isnan(values[i]);
		json_array_append_new(cells,
				      is_count ? sheet_count_of(values[i]) : sheet_real(values[i]));
	}
	if (filled)
		json_array_extend(sheet_row(table), cells);
}

// Where there are columns for each kind of core, there is a table for each. The others are in all.
static void metric_table_put(json_t *summary, const struct builder *builder,
			     const struct function_rows *rows, const struct selection *selection)
{
	const struct measures *columns = &selection->metrics->columns;
	bool by_kind = false;
	size_t shared = 0;
	size_t own = 0;
	for (size_t i = 0; i < columns->len; i++) {
		by_kind |= columns->at[i].pmu != NULL;
		*(columns->at[i].pmu ? &own : &shared) += is_selected(selection, i);
	}
	if (by_kind ? !own : !shared || selection->pmu != selection->metrics->machine.pmus.at)
		return;
	SCOPED_FREE char *title =
		str_format("%s by function%s%s", selection->level_two ? "Level 2" : "Metrics",
			   by_kind ? ", with the shares of each " : "",
			   by_kind ? pmu_label(selection->pmu) : "");
	json_t *table = sheet_table(summary, title);
	sheet_column(table, "Function", "");
	for (size_t i = 0; i < columns->len; i++)
		if (is_selected(selection, i))
			sheet_column(table, columns->at[i].metric->short_title,
				     columns->at[i].metric->unit);
	for (size_t i = 0; i < MIN(rows->len, TOP_FUNCTIONS); i++)
		metric_row_put(table, builder_function_name(builder, rows->at[i].function),
			       rows->at[i].values, selection);
}

void function_metrics_put(json_t *summary, const struct builder *builder)
{
	SCOPED_FREE const char **names = mem_zalloc(builder->event_name.len, sizeof(*names));
	SCOPED(rows_deinit) struct function_rows rows = { 0 };
	SCOPED(row_metrics_deinit) struct row_metrics metrics;
	for (size_t i = 0; i < builder->event_name.len; i++)
		names[i] = builder_text(builder, builder->event_name.at[i]);
	row_metrics_init(&metrics, summary, names, builder->event_name.len);
	if (!metrics.columns.len)
		return;
	rows_make(builder, &rows);
	for (size_t i = 0; i < rows.len; i++) {
		struct function_row *row = &rows.at[i];
		row->values = mem_zalloc(metrics.columns.len, sizeof(*row->values));
		row_metrics_measure(&metrics, row->weights, row->values);
		row->rank = isnan(row->values[0]) ? 0 : row->values[0]; // cycles, or misses
	}
	VEC_SORT(&rows, rank_compare);
	for (size_t i = 0; i < 2 * metrics.machine.core_kinds; i++)
		metric_table_put(
			summary, builder, &rows,
			&(struct selection){ &metrics, &metrics.machine.pmus.at[i / 2], i % 2 });
}

void function_events_put(json_t *summary, const struct builder *builder)
{
	size_t columns = MIN(builder->event_name.len, EVENT_COLUMNS);
	SCOPED(rows_deinit) struct function_rows rows = { 0 };
	rows_make(builder, &rows);
	if (!rows.len)
		return;
	// By a function's largest share of any event, so that each event's leaders are there.
	for (size_t event = 0; event < columns; event++) {
		double total = 1;
		for (size_t i = 0; i < rows.len; i++)
			total += (double)rows.at[i].weights[event];
		for (size_t i = 0; i < rows.len; i++)
			rows.at[i].rank =
				MAX(rows.at[i].rank, (double)rows.at[i].weights[event] / total);
	}
	VEC_SORT(&rows, rank_compare);
	json_t *table = sheet_table(summary, "Events by function, as their samples tell");
	sheet_column(table, "Function", "");
	for (size_t event = 0; event < columns; event++)
		sheet_column(table, builder_text(builder, builder->event_name.at[event]), "");
	for (size_t i = 0; i < MIN(rows.len, TOP_FUNCTIONS) && rows.at[i].rank > 0; i++) {
		json_t *row = sheet_row(table);
		json_array_append_new(
			row, json_text(builder_function_name(builder, rows.at[i].function)));
		for (size_t event = 0; event < columns; event++)
			json_array_append_new(row, sheet_integer(rows.at[i].weights[event]));
	}
}

void function_metrics_add(struct measured *run)
{
	json_object_set_new(run->summary, "pmu",
			    row_metrics_describe(&run->machine, run->unused_kinds,
						 run->analysis->function_metrics));
	function_metrics_put(run->summary, run->findings->builder);
}

void function_events_add(struct measured *run)
{
	function_events_put(run->summary, run->findings->builder);
}
