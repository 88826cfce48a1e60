// Where CPU time goes: the kernel's timer or the cores' cycles, with stacks.
#include <linux/perf_event.h>

#include "host/analysis/analysis.h"
#include "host/analysis/sampling.h"
#include "proto/message.h"

static void cycles_plan(struct facts facts, Pb__Plan *plan, struct str_vec *notes)
{
	SCOPED(machine_deinit) struct machine machine;
	machine_init(&machine, facts);
	if (machine.problem) {
		VEC_PUSH(notes, str_format("samples were taken with the kernel's timer in place of "
					   "sampling-mode=hw, because %s",
					   machine.problem));
		return;
	}
	PB_SET(plan, sampler, PB__SAMPLER__SAMPLER_HW);
	plan->event_type = PERF_TYPE_HARDWARE;
	plan->event_config = PERF_COUNT_HW_CPU_CYCLES;
	plan->clocks = mem_zalloc(machine.core_kinds, sizeof(*plan->clocks));
	for (size_t kind = 0; kind < machine.core_kinds && machine.core_kinds > 1; kind++) {
		struct event cycles;
		if (!event_from_generic(&machine, &machine.pmus.at[kind], "cycles", &cycles))
			continue;
		SCOPED_FREE char *name = event_name(&machine, cycles.pmu, "cycles");
		cycles.name = name;
		cycles.period = 0;
		plan->clocks[plan->n_clocks++] = planner_group_create(&machine, &cycles);
	}
}

static struct err *plan_hotspots(struct facts facts, const struct knobs *knobs, Pb__Plan *plan,
				 struct str_vec *notes)
{
	TRY(sampling_plan(facts, knobs, plan, notes));
	if (knobs->sampler == PB__SAMPLER__SAMPLER_HW && plan->sampler == PB__SAMPLER__SAMPLER_SW)
		cycles_plan(facts, plan, notes);
	return NULL;
}

const struct analysis analysis_hotspots = {
	.name = "hotspots",
	.suffix = "hs",
	.help = "where CPU time goes, with call stacks",
	.plan = plan_hotspots,
	.check = { .stacks = true },
};
