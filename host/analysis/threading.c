// Why threads do not run: their switches and blocking stacks, beside the timer's samples.
#include "host/analysis/analysis.h"
#include "host/analysis/sampling.h"
#include "proto/message.h"

static struct err *plan_threading(struct facts facts, const struct knobs *knobs, Pb__Plan *plan,
				  struct str_vec *notes)
{
	TRY(sampling_needs_events(facts, knobs));
	TRY(analysis_hotspots.plan(facts, knobs, plan, notes));
	if (!plan->monotonic_clock || !facts_probe_works(facts, "probe.switch_records"))
		return err_new(ERR_FAILED,
			       "the target's kernel does not report when threads switch "
			       "(that came with Linux 4.3); collect hotspots");
	PB_SET(plan, waits, true);
	if (!facts_probe_works(facts, "probe.preemption_flag"))
		PB_SET(plan, preemption_unflagged, true);
	return NULL;
}

const struct analysis analysis_threading = {
	.name = "threading",
	.suffix = "tr",
	.help = "where and for which locks threads wait, and how many run",
	.plan = plan_threading,
	.check = { .stacks = true, .event = "wait-time", .metric = "Wait Time" },
};
