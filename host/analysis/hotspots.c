// Where CPU time goes: the kernel's timer, with stacks.
#include <linux/perf_event.h>

#include "host/analysis/analysis.h"
#include "host/analysis/sampling.h"

static struct err *plan_hotspots(struct facts facts, const struct knobs *knobs, Pb__Plan *plan,
				 struct str_vec *notes)
{
	TRY(sampling_plan(facts, knobs, plan, notes));
	plan->event_type = PERF_TYPE_SOFTWARE;
	plan->event_config = PERF_COUNT_SW_CPU_CLOCK;
	return NULL;
}

const struct analysis analysis_hotspots = {
	.name = "hotspots",
	.suffix = "hs",
	.help = "where CPU time goes, with call stacks; also known as advanced-hotspots",
	.plan = plan_hotspots,
};
