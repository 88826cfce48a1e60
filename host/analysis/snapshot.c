// A first look, which only counts.
#include "host/analysis/counting.h"
#include "host/pmu/metrics.h"

static struct err *plan_snapshot(struct facts facts, const struct knobs *knobs, Pb__Plan *plan,
				 struct str_vec *notes)
{
	SCOPED(machine_deinit) struct machine machine;
	SCOPED(events_deinit) struct events events = { 0 };
	machine_init(&machine, facts);
	counting_add_software(&machine, &events);
	return counting_plan(&analysis_snapshot, &machine, knobs, false, &events, plan, notes);
}

const struct analysis analysis_snapshot = {
	.name = "performance-snapshot",
	.suffix = "ps",
	.help = "a first look that only counts, and says which analysis to run next",
	.plan = plan_snapshot,
	.survey = SURVEY_PMUS,
	.run_metrics = "cycles instructions cpi frequency " METRICS_LEVEL_1,
	.check = { .metric = "CPU Utilization", .hardware_metric = "CPI Rate" },
};
