// What the whole machine does: CPU time by process, and its sensors over time.
#include "host/analysis/analysis.h"
#include "proto/message.h"

static struct err *plan_system_overview(struct facts facts, const struct knobs *knobs,
					Pb__Plan *plan, struct str_vec *notes)
{
	TRY(analysis_hotspots.plan(facts, knobs, plan, notes));
	PB_SET(plan, sensors, true);
	return NULL;
}

const struct analysis analysis_system_overview = {
	.name = "system-overview",
	.suffix = "so",
	.help = "CPU time by process; switches, frequency, temperature and energy over time",
	.plan = plan_system_overview,
	.check = { .stacks = true, .metric = "Context Switches" },
};
