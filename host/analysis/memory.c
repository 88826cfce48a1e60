// Misses, loads, bandwidth and page faults.
#include "host/analysis/counting.h"

#define MISSES "l1_misses l2_misses llc_misses tlb_misses"

static struct err *plan_memory(struct facts facts, const struct knobs *knobs, Pb__Plan *plan,
			       struct str_vec *notes)
{
	SCOPED(machine_deinit) struct machine machine;
	SCOPED(events_deinit) struct events events = { 0 };
	machine_init(&machine, facts);
	needs_of_software(&machine, "page-faults", counting_stretch(knobs), &events);
	needs_of_software(&machine, "major-faults", 0, &events);
	// The summary gives the reasons for what is left out.
	err_destroy(needs_of_loads(&machine, counting_stretch(knobs), &events));
	err_destroy(needs_of_bandwidth(&machine, &events));
	return counting_plan(&analysis_memory, &machine, knobs, true, &events, plan, notes);
}

const struct analysis analysis_memory = {
	.name = "memory-access",
	.suffix = "macc",
	.help = "cache and TLB misses, the latency of loads, DRAM bandwidth and page faults",
	.plan = plan_memory,
	.survey = SURVEY_PMUS,
	.run_metrics = "cpi memory " MISSES,
	.function_metrics = MISSES,
	.check = { .stacks = true, .metric = "Page Faults", .hardware_metric = "L1 Miss Count" },
};
