#include "host/analysis/analysis.h"

#include "host/base/nearest.h"
#include "host/pmu/event_list.h"

static const struct row {
	const struct analysis *analysis;
	const char *aliases;
} rows[] = {
	{ &analysis_hotspots, "advanced-hotspots hs ah" },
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

const struct analysis *analysis_at(size_t index)
{
	return index < ARRAY_LEN(rows) ? rows[index].analysis : NULL;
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
		SCOPED(str_vec_deinit) struct str_vec aliases = { 0 };
		str_vec_split(&aliases, row->aliases, " ");
		str_vec_add(&names, row->analysis->name);
		if (str_eq(name, row->analysis->name) || str_vec_has(&aliases, name)) {
			*analysis = row->analysis;
			return NULL;
		}
	}
	return nearest_error("analysis", name, &names);
}
