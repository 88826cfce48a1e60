// Where the pipeline's slots go: levels 1 and 2 of the top-down method.
#include "host/analysis/counting.h"
#include "host/analysis/sampling.h"
#include "host/pmu/metrics.h"

static struct err *plan_uarch(struct facts facts, const struct knobs *knobs, Pb__Plan *plan,
			      struct str_vec *notes)
{
	SCOPED(machine_deinit) struct machine machine;
	struct knobs light = *knobs;
	machine_init(&machine, facts);
	if (machine.problem)
		return err_new(ERR_FAILED,
			       "uarch-exploration needs hardware events, and %s. The hotspots and "
			       "performance-snapshot analyses work without them",
			       machine.problem);
	TRY(sampling_needs_events(facts, knobs));
	// A copy of the stack at each sample would empty the very caches that are measured.
	light.no_stacks |= !knobs->stacks_chosen && !knobs->stack_bytes;
	return counting_plan(&analysis_uarch, &machine, &light, !knobs->counts_only,
			     &(struct events){ 0 }, plan, notes);
}

const struct analysis analysis_uarch = {
	.name = "uarch-exploration",
	.suffix = "ue",
	.help = "why the cores stall, by top-down metrics",
	.plan = plan_uarch,
	.survey = SURVEY_PMUS,
	.run_metrics = "cycles instructions cpi frequency " METRICS_LEVEL_1 " " METRICS_LEVEL_2,
	.function_metrics = "cycles cpi " METRICS_LEVEL_1 " " METRICS_LEVEL_2,
	.check = { .stacks = true, .metric = "CPI Rate", .hardware_metric = "Retiring" },
};
