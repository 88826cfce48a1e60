// Samples the events that the user names.
#include "host/analysis/counting.h"
#include "host/analysis/sampling.h"
#include "host/pmu/event_list.h"

static struct err *plan_runsa(struct facts facts, const struct knobs *knobs, Pb__Plan *plan,
			      struct str_vec *notes)
{
	SCOPED(machine_deinit) struct machine machine;
	SCOPED(events_deinit) struct events events = { 0 };
	machine_init(&machine, facts);
	TRY(sampling_needs_events(facts, knobs));
	const char *list = knobs->event_list ? knobs->event_list
			   : machine.problem ? "cpu-clock,page-faults"
					     : "cycles,instructions";
	if (!knobs->event_list)
		VEC_PUSH(notes, str_format("no events were named, so %s were taken; '-knob "
					   "event-config=?' lists the others",
					   list));
	TRY(event_list_read(&machine, list, counting_stretch(knobs), &events));
	return counting_plan(&analysis_runsa, &machine, knobs, !knobs->counts_only, &events, plan,
			     notes);
}

const struct analysis analysis_runsa = {
	.name = "runsa",
	.suffix = "runsa",
	.help = "samples of the events of -knob event-config, for 'report hw-events'",
	.plan = plan_runsa,
	.survey = SURVEY_PMUS,
	.check = { .knob = "event-config=task-clock", .stacks = true, .event = "task-clock" },
};
