#include "host/analysis/analysis.h"

#include "host/base/nearest.h"
#include "host/pmu/event_list.h"

static const struct row {
	const struct analysis *analysis;
	const char *aliases;
} rows[] = {
	{ &analysis_hotspots, "advanced-hotspots hs ah runss" },
	{ &analysis_threading, "concurrency locksandwaits tr" },
	{ &analysis_snapshot, "ps" },
	{ &analysis_uarch, "general-exploration ue ge" },
	{ &analysis_hpc, "hpc" },
	{ &analysis_memory, "macc" },
	{ &analysis_system_overview, "so" },
	{ &analysis_gpu_offload, "go gpu-concurrency cpugpu-concurrency" },
	{ &analysis_gpu_hotspots, "gh gpu-profiling" },
	{ &analysis_runsa, "" },
};

// VTune's analyses that have no equivalent, and what comes closest.
static const struct foreign {
	const char *names, *instead;
} foreigners[] = {
	{ "memory-consumption", "memory-access shows which stacks first touch memory" },
	{ "io disk-io", "threading shows where threads wait for input and output" },
	{ "anomaly-detection", "hotspots with -ring-buffer keeps the seconds before a stall" },
	{ "fpga-interaction graphics-rendering", "gpu-offload times any OpenCL device" },
	{ "platform-profiler throttling", "system-overview has the whole machine over time" },
	{ "tsx-exploration tsx-hotspots sgx-hotspots", "runsa samples any event of the CPU" },
};

static bool is_among(const char *name, const char *list)
{
	SCOPED(str_vec_deinit) struct str_vec names = { 0 };
	str_vec_split(&names, list, " ");
	return str_vec_has(&names, name);
}

const struct analysis *analysis_at(size_t index)
{
	return index < ARRAY_LEN(rows) ? rows[index].analysis : NULL;
}

const char *analysis_aliases(const struct analysis *analysis)
{
	ARRAY_EACH(row, rows)
		if (row->analysis == analysis)
			return row->aliases;
	return "";
}

unsigned analysis_survey(const struct analysis *analysis, const struct knobs *knobs)
{
	unsigned topics = analysis->survey;
	if (knobs->sampler == PB__SAMPLER__SAMPLER_HW || knobs->lists_events)
		topics |= SURVEY_PMUS;
	if (knobs->lists_events ||
	    (knobs->event_list && event_list_has_tracepoints(knobs->event_list)))
		topics |= SURVEY_TRACEPOINTS;
	return topics;
}

const char *sampler_name(Pb__Sampler sampler)
{
	static const char *const names[] = { "sw", "hw", "ptrace", "none" };
	return names[(size_t)sampler < ARRAY_LEN(names) ? sampler : 0];
}

struct err *analysis_find(const char *name, const struct analysis **analysis)
{
	SCOPED(str_vec_deinit) struct str_vec names = { 0 };
	ARRAY_EACH(row, rows) {
		str_vec_add(&names, row->analysis->name);
		if (str_eq(name, row->analysis->name) || is_among(name, row->aliases)) {
			*analysis = row->analysis;
			return NULL;
		}
	}
	ARRAY_EACH(foreign, foreigners)
		if (is_among(name, foreign->names))
			return err_new(ERR_USAGE, "VTune's analysis %s has no equivalent here; %s",
				       name, foreign->instead);
	return nearest_error("analysis", name, &names);
}
