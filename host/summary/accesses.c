// Tables of sampled loads and page faults.
#include "host/pmu/needs.h"
#include "host/replay/data_source.h"
#include "host/summary/measured.h"
#include "host/summary/remade.h"

#define TOP_ROWS 10
#define STACK_FRAMES 4
#define STACK_COLUMNS 72 // which only the first two frames may exceed

enum access_key {
	BY_STACK,
	BY_LEVEL,
	BY_MAPPING,
};

struct total {
	char *label;
	uint64_t count, cycles;
};

VEC_DECLARE(totals, struct total);

static void totals_deinit(struct totals *totals)
{
	for (size_t i = 0; i < totals->len; i++)
		free(totals->at[i].label);
	VEC_FREE(totals);
}

static char *stack_label(const struct builder *builder, uint32_t stack)
{
	struct buf label = { 0 };
	for (size_t i = 0; stack && i < STACK_FRAMES;
	     i++, stack = builder->stack_parent.at[stack]) {
		const char *name =
			builder_function_name(builder, builder_leaf_function(builder, stack));
		if (i >= 2 && label.len + strlen(name) + 3 > STACK_COLUMNS)
			break;
		buf_format(&label, "%s%s", i ? " < " : "", name);
	}
	return buf_take_text(&label);
}

// A fault's object is "MAPPING", and a load's "LEVEL: MAPPING" or one of those alone.
static char *object_label(const char *object, enum access_key key, bool of_load)
{
	bool has_level = of_load && *object && !strchr("[/", *object);
	const char *mapping = !has_level	     ? object
			      : strstr(object, ": ") ? strstr(object, ": ") + 2
						     : "";
	if (key == BY_LEVEL)
		return has_level ? str_from(object, strcspn(object, ":")) : str_dup("[unknown]");
	return str_dup(*mapping ? mapping : "[unknown]");
}

static int label_compare(const void *a, const void *b)
{
	return strcmp(((const struct total *)a)->label, ((const struct total *)b)->label);
}

static int count_compare(const void *a, const void *b)
{
	int order = ORDER(((const struct total *)b)->count, ((const struct total *)a)->count);
	return order ? order : label_compare(a, b);
}

static void totals_merge(struct totals *totals)
{
	size_t kept = 0;
	VEC_SORT(totals, label_compare);
	for (size_t i = 0; i < totals->len; i++) {
		if (!kept || !str_eq(totals->at[kept - 1].label, totals->at[i].label)) {
			totals->at[kept++] = totals->at[i];
			continue;
		}
		totals->at[kept - 1].count += totals->at[i].count;
		totals->at[kept - 1].cycles += totals->at[i].cycles;
		free(totals->at[i].label);
	}
	totals->len = kept;
	VEC_SORT(totals, count_compare);
}

// In these analyses, every sampled access that is no page fault is a load.
static struct total totals_make(const json_t *summary, const struct builder *builder, bool of_loads,
				enum access_key key, struct totals *totals)
{
	enum {
		OTHER,
		ACCESS,
		LATENCY
	};
	SCOPED_FREE uint8_t *roles = mem_zalloc(builder->event_name.len, 1);
	struct map places = { 0 };
	struct total all = { 0 };
	for (size_t i = 0; i < builder->event_name.len; i++) {
		const char *name = builder_text(builder, builder->event_name.at[i]);
		const json_t *event = json_object_get(json_object_get(summary, "events"), name);
		if (json_object_get(event, "data_access") &&
		    str_eq(name, "page-faults") != of_loads)
			roles[i] = ACCESS;
		else if (of_loads && str_ends(name, EVENT_LATENCY_SUFFIX))
			roles[i] = LATENCY;
	}
	for (size_t i = 0; i < builder->hit_event.len; i++) {
		uint8_t role = roles[builder->hit_event.at[i]];
		uint32_t id =
			key == BY_STACK ? builder->hit_stack.at[i] : builder->hit_object.at[i];
		if (role == OTHER)
			continue;
		size_t place = map_get(&places, id, 0);
		if (!place || place > totals->len) {
			char *label = key == BY_STACK ? stack_label(builder, id)
						      : object_label(builder_text(builder, id), key,
								     of_loads);
			place = 1 + VEC_PUSH(totals, { label });
			map_claim(&places, id, 0)->value = place;
		}
		struct total *total = &totals->at[place - 1];
		*(role == ACCESS ? &total->count : &total->cycles) += builder->hit_weight.at[i];
		*(role == ACCESS ? &all.count : &all.cycles) += builder->hit_weight.at[i];
	}
	map_deinit(&places);
	totals_merge(totals);
	return all;
}

static json_t *latency_json(struct total total)
{
	return total.cycles ? sheet_real((double)total.cycles / (double)total.count) : json_null();
}

// The hardware follows only some loads, so their shares are known and their number is not.
static struct total table_add(json_t *summary, const struct builder *builder, bool of_loads,
			      enum access_key key)
{
	static const char *const keys[][2] = { { "stack", "Stack" },
					       { "level", "Level" },
					       { "mapping", "Mapping" } };
	SCOPED(totals_deinit) struct totals totals = { 0 };
	struct total all = totals_make(summary, builder, of_loads, key, &totals);
	if (!all.count)
		return all;
	SCOPED_FREE char *title =
		str_format("%s by %s", of_loads ? "Sampled loads" : "Page faults", keys[key][0]);
	json_t *table = sheet_table(summary, title);
	sheet_column(table, keys[key][1], "");
	sheet_column(table, "Share", "%");
	sheet_column(table, of_loads ? "Average Latency" : "Page Faults", of_loads ? "cycles" : "");
	for (size_t i = 0; i < MIN(totals.len, TOP_ROWS); i++) {
		json_t *row = sheet_row(table);
		json_array_append_new(row, json_text(totals.at[i].label));
		json_array_append_new(
			row, sheet_real(100 * (double)totals.at[i].count / (double)all.count));
		json_array_append_new(row, of_loads ? latency_json(totals.at[i])
						    : sheet_integer(totals.at[i].count));
	}
	return all;
}

static void loads_missing(struct measured *run)
{
	SCOPED(events_deinit) struct events wanted = { 0 };
	SCOPED(err_release) struct err *absent = needs_of_loads(&run->machine, 1, &wanted);
	const struct event_count *count =
		wanted.len ? event_counts_find(&run->counts, wanted.at[0].name) : NULL;
	sheet_unavailable(run->summary, "Average Latency", "%s",
			  absent ? absent->message
			  : count && count->problem
				  ? count->problem
				  : "no load was sampled with its latency; profile a longer run");
}

bool access_tables_put(json_t *summary, const struct builder *builder)
{
	struct total loads = table_add(summary, builder, true, BY_LEVEL);
	table_add(summary, builder, true, BY_MAPPING);
	table_add(summary, builder, true, BY_STACK);
	table_add(summary, builder, false, BY_STACK);
	table_add(summary, builder, false, BY_MAPPING);
	if (loads.cycles && loads.count)
		sheet_metric(summary, "Average Latency", "cycles",
			     (double)loads.cycles / (double)loads.count);
	return loads.cycles && loads.count;
}

void accesses_add(struct measured *run)
{
	if (!access_tables_put(run->summary, run->findings->builder))
		loads_missing(run);
	const struct event_count *faults = event_counts_find(&run->counts, "page-faults");
	if (!faults || !faults->opened)
		sheet_unavailable(run->summary, "Page Faults by Stack", "%s",
				  faults ? faults->problem : NO_EVENTS_REASON);
}
