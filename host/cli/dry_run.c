// What a target could measure, and how, with no event opened.
#include <inttypes.h>
#include <linux/perf_event.h>

#include "host/base/text.h"
#include "host/cli/collect.h"
#include "host/pmu/event_names.h"

// The probes, and the highest kernel.perf_event_paranoid at which each works for anyone.
static const struct {
	const char *key;
	int64_t paranoid;
} probes[] = {
	{ "probe.timer", 2 },	       { "probe.call_chain", 2 },
	{ "probe.stack_copy", 2 },     { "probe.mmap2", 2 },
	{ "probe.switch_records", 2 }, { "probe.monotonic_clock", 2 },
	{ "probe.lost_counter", 2 },   { "probe.kernel", 1 },
	{ "probe.cpu_wide", 0 },       { "probe.preemption_flag", 2 },
};

// The facts, and after them what the probes would find on a recent kernel.
struct assumed {
	Pb__Fact verdicts[ARRAY_LEN(probes)];
	VEC(Pb__Fact *) all;
};

static struct facts facts_assume(struct assumed *assumed, struct facts facts)
{
	bool is_root = facts_number(facts, "agent.uid", 1) == 0;
	int64_t paranoid = facts_number(facts, FACTS_SYSCTL "perf_event_paranoid", 2);
	for (size_t i = 0; i < facts.len; i++)
		VEC_PUSH(&assumed->all, facts.at[i]);
	for (size_t i = 0; i < ARRAY_LEN(probes); i++) {
		bool works = is_root || paranoid <= probes[i].paranoid;
		assumed->verdicts[i].key = pb_text(probes[i].key);
		assumed->verdicts[i].value = pb_text(works ? PROBE_WORKS : PROBE_DENIED);
		VEC_PUSH(&assumed->all, &assumed->verdicts[i]);
	}
	return (struct facts){ assumed->all.at, assumed->all.len };
}

static json_t *field_json(ProtobufCBinaryData field)
{
	SCOPED_FREE char *text = pb_to_text(field);
	return json_text(text);
}

static json_t *event_json(const Pb__Event *event)
{
	const struct {
		const char *key;
		uint64_t value;
	} numbers[] = { { "config1", event->config1 },
			{ "config2", event->config2 },
			{ "period", event->period },
			{ "precise", event->precise } };
	json_t *object = json_pack("{s:o, s:I, s:I}", "name", field_json(event->name), "type",
				   (json_int_t)event->type, "config", (json_int_t)event->config);
	ARRAY_EACH(number, numbers)
		if (number->value)
			json_object_set_new(object, number->key,
					    json_integer((json_int_t)number->value));
	if (event->exclude_user || event->exclude_kernel)
		json_object_set_new(object, "only",
				    json_string(event->exclude_user ? "kernel" : "user"));
	return object;
}

static void groups_add(json_t *list, Pb__Group *const *groups, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		json_t *events = json_array();
		json_t *group = json_pack("{s:o}", "pmu", field_json(groups[i]->pmu));
		if (groups[i]->has_cpus)
			json_object_set_new(group, "cpus", field_json(groups[i]->cpus));
		for (size_t j = 0; j < groups[i]->n_events; j++)
			json_array_append_new(events, event_json(groups[i]->events[j]));
		json_object_set_new(group, "events", events);
		json_array_append_new(list, group);
	}
}

// The event that gives CPU time comes last, as a group of its own.
static json_t *plan_json(const struct analysis *analysis, const Pb__Plan *plan)
{
	json_t *groups = json_array();
	bool by_timer = plan->sampler == PB__SAMPLER__SAMPLER_SW;
	groups_add(groups, plan->groups, plan->n_groups);
	groups_add(groups, plan->clocks, plan->n_clocks);
	if (by_timer || (plan->sampler == PB__SAMPLER__SAMPLER_HW && !plan->n_clocks))
		json_array_append_new(groups, json_pack("{s:s, s:b, s:[{s:s, s:I, s:I}]}", "pmu",
							by_timer ? "software" : "cpu",
							"gives_cpu_time", true, "events", "name",
							by_timer ? "cpu-clock" : "cycles", "type",
							(json_int_t)plan->event_type, "config",
							(json_int_t)plan->event_config));
	return json_pack("{s:s, s:s, s:f, s:I, s:o}", "analysis", analysis->name, "sampler",
			 sampler_name(plan->sampler), "sampling_interval_s",
			 (double)plan->period_ns / 1e9, "stack_bytes",
			 (json_int_t)plan->stack_bytes, "groups", groups);
}

static void event_cells_add(struct table *table, const json_t *group, const json_t *event)
{
	uint64_t period = json_get_count(event, "period");
	json_int_t extra = json_integer_value(json_object_get(event, "config1"));
	table_add_name(table, json_get_text(event, "name"));
	table_add_count(table, json_get_count(event, "type"));
	table_add_text(table, "%#" PRIx64,
		       (uint64_t)json_integer_value(json_object_get(event, "config")));
	table_add_text(table, "%#.0" PRIx64, (uint64_t)extra);
	table_add_text(table, "%s",
		       period					  ? text_count(period).text
		       : json_object_get(group, "gives_cpu_time") ? "interval"
								  : "counted");
	table_add_name(table, json_get_text(event, "only"));
	table_add_name(table, json_get_text(group, "cpus"));
}

static void plan_print(const json_t *plan, const struct output *output)
{
	static const struct table_column columns[] = {
		{ "Group", CELL_COUNT, USE_KEY },	{ "PMU", CELL_TEXT, USE_KEY },
		{ "Event", CELL_TEXT, USE_KEY },	{ "Type", CELL_COUNT, USE_ALWAYS },
		{ "Config", CELL_NUMERAL, USE_ALWAYS }, { "Config1", CELL_NUMERAL, USE_IF_FILLED },
		{ "Period", CELL_NUMERAL, USE_ALWAYS }, { "Only", CELL_TEXT, USE_IF_FILLED },
		{ "CPUs", CELL_TEXT, USE_IF_FILLED },
	};
	SCOPED(table_deinit) struct table table = { 0 };
	size_t i;
	size_t j;
	json_t *group;
	json_t *event;
	ARRAY_EACH(column, columns)
		table_add_column(&table, column->title, column->type, column->use);
	json_array_foreach(json_object_get(plan, "groups"), i, group) {
		json_array_foreach(json_object_get(group, "events"), j, event) {
			table_add_count(&table, i + 1);
			table_add_name(&table, json_get_text(group, "pmu"));
			event_cells_add(&table, group, event);
		}
	}
	if (output->format == FORMAT_TEXT && str_eq(json_get_text(plan, "sampler"), "none"))
		fprintf(output->file, "%s would only count.\n\n", json_get_text(plan, "analysis"));
	else if (output->format == FORMAT_TEXT)
		fprintf(output->file,
			"%s would sample (%s) every %g ms of CPU time, with %" PRIu64
			" bytes of stack.\n\n",
			json_get_text(plan, "analysis"), json_get_text(plan, "sampler"),
			1000 * json_get_number(plan, "sampling_interval_s"),
			json_get_count(plan, "stack_bytes"));
	table_print(&table, output);
}

struct err *dry_run_print(const struct analysis *analysis, const struct knobs *knobs,
			  struct facts facts, const struct output *output, struct console *console)
{
	struct assumed assumed = { 0 };
	SCOPED(plan_deinit) Pb__Plan plan = PB__PLAN__INIT;
	SCOPED(str_vec_deinit) struct str_vec notes = { 0 };
	struct err *err = analysis->plan(facts_assume(&assumed, facts), knobs, &plan, &notes);
	VEC_FREE(&assumed.all);
	if (err)
		return err;
	SCOPED_JSON json_t *json = plan_json(analysis, &plan);
	for (size_t i = 0; i < notes.len; i++)
		console_note(console, "%s", notes.at[i]);
	if (output->format != FORMAT_JSON) {
		plan_print(json, output);
		return NULL;
	}
	json_print(json, output->file);
	return NULL;
}

void event_names_print(struct facts facts)
{
	SCOPED(machine_deinit) struct machine machine;
	SCOPED(str_vec_deinit) struct str_vec lines = { 0 };
	machine_init(&machine, facts);
	event_names_describe(&machine, &lines);
	for (size_t i = 0; i < lines.len; i++) {
		SCOPED_FREE char *safe = text_safe(lines.at[i]);
		puts(safe);
	}
}
