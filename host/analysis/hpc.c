// How well a numerical program uses its cores, their vector units and the memory.
#include "host/analysis/counting.h"

static struct err *plan_hpc(struct facts facts, const struct knobs *knobs, Pb__Plan *plan,
			    struct str_vec *notes)
{
	SCOPED(machine_deinit) struct machine machine;
	SCOPED(events_deinit) struct events events = { 0 };
	machine_init(&machine, facts);
	counting_add_software(&machine, &events);
	// The summary gives the reason for what is left out.
	err_destroy(needs_of_bandwidth(&machine, &events));
	return counting_plan(&analysis_hpc, &machine, knobs, true, &events, plan, notes);
}

const struct analysis analysis_hpc = {
	.name = "hpc-performance",
	.suffix = "hpc",
	.help = "use of the cores, GFLOPS, vectorization, memory, spinning and imbalance",
	.plan = plan_hpc,
	.survey = SURVEY_PMUS,
	.run_metrics = "cpi frequency gflops single_gflops double_gflops vectorization memory",
	.check = { .stacks = true, .metric = "CPU Utilization", .hardware_metric = "CPI Rate" },
};
