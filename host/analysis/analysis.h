// The analyses, and the plans that they make from a target's facts.
#pragma once

#include "host/analysis/knobs.h"
#include "host/pmu/planner.h"

// What `self-check` asks of a result of the agent's own workload. Each text may be NULL.
struct analysis_check {
	const char *knob;	     // a setting to collect with
	bool stacks;		     // the known hotspot leads the CPU time
	const char *event;	     // the profile has hits of it
	const char *metric;	     // the summary has it
	const char *hardware_metric; // if this is unavailable, the analysis is limited
	bool gpu, opencl;	     // the kinds of device of which the target must have one
};

struct analysis {
	const char *name;
	const char *suffix; // of a result folder's name
	const char *help;
	// A pure function, so that any target's plan can be tested from its saved facts. Whatever
	// falls short of the knobs' wishes gets a line in `notes`. plan_deinit() follows it.
	struct err *(*plan)(struct facts facts, const struct knobs *knobs, Pb__Plan *plan,
			    struct str_vec *notes);
	unsigned survey; // the topics whose facts the plan needs
	// Symbols of host/pmu/metrics.c, with spaces between them; NULL for none.
	const char *run_metrics, *function_metrics;
	struct analysis_check check;
};

extern const struct analysis analysis_hotspots, analysis_snapshot, analysis_uarch, analysis_hpc,
	analysis_memory, analysis_runsa, analysis_threading, analysis_system_overview,
	analysis_gpu_offload, analysis_gpu_hotspots;

MUST_USE struct err *analysis_find(const char *name, const struct analysis **analysis);

// Its other names, with spaces between them.
const char *analysis_aliases(const struct analysis *analysis);

// The topics that its plan needs with these knobs.
unsigned analysis_survey(const struct analysis *analysis, const struct knobs *knobs);

// "sw", "hw", "ptrace" or "none".
const char *sampler_name(Pb__Sampler sampler);

// NULL past the last.
const struct analysis *analysis_at(size_t index);
