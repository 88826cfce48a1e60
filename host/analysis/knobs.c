#include "host/analysis/knobs.h"

#include <strings.h>

#include "host/base/nearest.h"
#include "host/pmu/event_list.h"
#include "sonde/clock.h"
#include "sonde/limits.h"

static bool interval_parse(const char *value, uint64_t *ns)
{
	char *end;
	double ms = strtod(value, &end);
	if (end == value || *end || !(ms >= 0.01 && ms <= 1000))
		return false;
	*ns = (uint64_t)(ms * (double)NS_PER_MS + 0.5);
	return true;
}

static bool switch_parse(const char *value, bool *off)
{
	*off = strcasecmp(value, "false") == 0 || str_eq(value, "0");
	return *off || strcasecmp(value, "true") == 0 || str_eq(value, "1");
}

static bool set_interval(struct knobs *knobs, const char *value)
{
	return interval_parse(value, &knobs->interval_ns);
}

static bool set_device_interval(struct knobs *knobs, const char *value)
{
	return interval_parse(value, &knobs->device_interval_ns);
}

static bool set_tasks(struct knobs *knobs, const char *value)
{
	return switch_parse(value, &knobs->no_tasks);
}

static bool set_mode(struct knobs *knobs, const char *value)
{
	knobs->sampler = str_eq(value, "ptrace") ? PB__SAMPLER__SAMPLER_PTRACE
			 : str_eq(value, "hw")	 ? PB__SAMPLER__SAMPLER_HW
						 : PB__SAMPLER__SAMPLER_SW;
	return knobs->sampler || str_eq(value, "sw");
}

static bool set_stacks(struct knobs *knobs, const char *value)
{
	knobs->stacks_chosen = true;
	return switch_parse(value, &knobs->no_stacks);
}

static bool set_stack_size(struct knobs *knobs, const char *value)
{
	if (!*value || value[strspn(value, "0123456789")])
		return false;
	uint64_t bytes = strtoull(value, NULL, 10);
	knobs->stack_bytes =
		(uint32_t)MIN((MIN(bytes, UINT32_MAX) + 7) / 8 * 8, STACK_COPY_MAX_BYTES);
	return true;
}

static bool set_cpus_per_worker(struct knobs *knobs, const char *value)
{
	uint64_t count = value[strspn(value, "0123456789")] ? 0 : strtoull(value, NULL, 10);
	knobs->cpus_per_worker = (uint32_t)MIN(count, CPUS_MAX);
	return count != 0;
}

static bool set_collection_mode(struct knobs *knobs, const char *value)
{
	knobs->counts_only = str_eq(value, "summary");
	return knobs->counts_only || str_eq(value, "detailed");
}

static bool set_events(struct knobs *knobs, const char *value)
{
	knobs->lists_events = str_eq(value, "?");
	knobs->event_list = value;
	return true;
}

static const struct knob knob_table[] = {
	{ "sampling-interval", "0.01 to 1000",
	  "milliseconds of CPU time between samples; default 1", set_interval },
	{ "sampling-mode", "sw, hw or ptrace",
	  "the kernel's timer (the default), cycles, or stops by a tracer", set_mode },
	{ "enable-stack-collection", "true or false", "default true, but for uarch-exploration",
	  set_stacks },
	{ "stack-size", "a number of bytes",
	  "of stack that each sample copies; default and most 65528", set_stack_size },
	{ "cpus-per-worker", "a number from 1",
	  "CPUs whose samples one thread of the agent encodes; default 8", set_cpus_per_worker },
	{ "pmu-collection-mode", "summary or detailed",
	  "count for the whole run, or also sample (the default)", set_collection_mode,
	  "uarch-exploration runsa" },
	{ "event-config", "one list, EVENT[:sa=PERIOD],...",
	  "what runsa samples; ? lists the target's events", set_events, "runsa" },
	{ "gpu-sampling-interval", "0.01 to 1000",
	  "milliseconds between readings of a GPU; default 25, and 1 for less", set_device_interval,
	  "gpu-offload gpu-hotspots" },
	{ "collect-programming-api", "true or false",
	  "time the program's kernels and transfers; default true", set_tasks,
	  "gpu-offload gpu-hotspots" },
};

// VTune's knobs that have no equivalent.
static const char *const foreign_knobs[] = {
	"analyze-openmp",
	"collection-detail",
	"enable-characterization-insights",
	"enable-user-tasks",
	"enable-call-counts",
	"enable-trip-counts",
	"event-mode",
	"stack-type",
	"slow-frames-threshold",
	"fast-frames-threshold",
	"enable-gpu-usage",
	"enable-gpu-runtimes",
	"gpu-counters-mode",
	"run-pass-thru",
	"analyze-mem-objects",
	"mem-object-size-min-thres",
	"dram-bandwidth-limits",
	"collect-memory-bandwidth",
	"collect-frontend-bound",
	"collect-bad-speculation",
	"collect-memory-bound",
	"collect-core-bound",
	"collect-retiring",
	"collect-affinity",
	"uncore-sampling-interval",
	"enable-driverless-collection",
	"enable-context-switches",
	"sampling-and-waits",
	"collecting-mode",
	"analyze-power-usage",
	"analyze-throttling-reasons",
	"profiling-mode",
	"gpu-profiling-mode",
	"characterization-mode",
	"source-analysis",
	"computing-task-of-interest",
	"computing-tasks-of-interest",
	"kernels-to-profile",
	"target-gpu",
	"collect-cpu-gpu-bandwidth",
	"collect-host-gpu-pci-metrics",
	"enable-tasks-stack-collection",
	"analyze-xelink-usage",
	"accurate-cpu-time-detection",
	"analyze-loops",
	"analyze-persistent-memory",
	"collect-io-waits",
	"collect-pcie-bandwidth",
	"collectMemBandwidth",
	"cpu-samples-mode",
	"enable-frames",
	"enable-interrupts",
	"enable-system-cswitch",
	"enable-thread-affinity",
	"enable-user-sync",
	"io-mode",
	"kernel-stack",
	"preciseMultiplexing",
	"signals-mode",
	"stack-stitching",
	"stack-unwinding-limit",
	"waits-mode",
};

// `value` is NULL if the setting has none.
static struct err *knob_set(struct knobs *knobs, const struct knob *knob, const char *value)
{
	bool of_events = knob->set == set_events;
	if (!value)
		return err_new(ERR_USAGE,
			       "knob %s lacks its value; write -knob %s=VALUE, and give %s",
			       knob->name, knob->name, knob->values);
	knobs->lists_knobs |= str_eq(value, "?") && !of_events;
	if (knobs->lists_knobs)
		return NULL;
	if (of_events && knobs->event_list)
		return err_new(ERR_USAGE, "knob event-config is given twice; put all events in one "
					  "list, with commas between them");
	if (knob->set(knobs, value))
		return of_events ? event_list_check(value) : NULL;
	if (strchr(value, '='))
		return err_new(ERR_USAGE,
			       "knob %s cannot be '%s'; give each setting a -knob of its own",
			       knob->name, value);
	return err_new(ERR_USAGE, "knob %s cannot be '%s'; give %s (%s)", knob->name, value,
		       knob->values, knob->help);
}

struct err *knobs_set(struct knobs *knobs, const char *setting, struct console *console)
{
	SCOPED_FREE char *name = str_from(setting, strcspn(setting, "="));
	const char *equals = strchr(setting, '=');
	SCOPED(str_vec_deinit) struct str_vec names = { 0 };
	ARRAY_EACH(knob, knob_table) {
		str_vec_add(&names, knob->name);
		if (str_eq(name, knob->name))
			return knob_set(knobs, knob, equals ? equals + 1 : NULL);
	}
	ARRAY_EACH(foreign, foreign_knobs) {
		if (str_eq(name, *foreign)) {
			console_note(console,
				     "VTune's knob %s has no equivalent here, and is ignored",
				     name);
			return NULL;
		}
	}
	return nearest_error("knob", name, &names);
}

void knobs_note_unused(const struct str_vec *settings, const char *analysis,
		       struct console *console)
{
	ARRAY_EACH(knob, knob_table) {
		bool given = false;
		for (size_t i = 0; i < settings->len; i++)
			given |= str_starts(settings->at[i], knob->name) &&
				 !str_ends(settings->at[i], "=?");
		SCOPED(str_vec_deinit) struct str_vec takers = { 0 };
		str_vec_split(&takers, knob->analyses ? knob->analyses : analysis, " ");
		if (given && !str_vec_has(&takers, analysis))
			console_note(console, "the knob %s means nothing to %s, and is ignored",
				     knob->name, analysis);
	}
}

const struct knob *knob_at(size_t index)
{
	return index < ARRAY_LEN(knob_table) ? &knob_table[index] : NULL;
}
