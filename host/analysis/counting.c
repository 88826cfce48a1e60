#include "host/analysis/counting.h"

#include "host/analysis/sampling.h"
#include "proto/message.h"
#include "sonde/clock.h"

double counting_stretch(const struct knobs *knobs)
{
	return knobs->interval_ns ? (double)knobs->interval_ns / (double)NS_PER_MS : 1;
}

// CPU time then comes from the kernel's own account, which needs no permission.
static struct err *unsampled_plan(struct facts facts, const struct knobs *knobs, Pb__Plan *plan)
{
	SCOPED(str_vec_deinit) struct str_vec about_samples = { 0 };
	struct knobs plain = { .cpus_per_worker = knobs->cpus_per_worker,
			       .no_stacks = true,
			       .system_wide = knobs->system_wide };
	if (knobs->ring_buffer_ns)
		return err_new(ERR_USAGE, "this collection only counts, so -ring-buffer has no "
					  "samples to keep; leave it out");
	TRY(sampling_plan(facts, &plain, plan, &about_samples));
	PB_SET(plan, sampler, PB__SAMPLER__SAMPLER_NONE);
	return NULL;
}

struct err *counting_plan(const struct analysis *analysis, const struct machine *machine,
			  const struct knobs *knobs, bool samples, const struct events *extra,
			  Pb__Plan *plan, struct str_vec *notes)
{
	SCOPED(events_deinit) struct events events = { 0 };
	// It is the timer even with sampling-mode=hw: the metrics leave no counter to spare.
	TRY(samples ? sampling_plan(machine->facts, knobs, plan, notes)
		    : unsampled_plan(machine->facts, knobs, plan));
	if (plan->sampler == PB__SAMPLER__SAMPLER_PTRACE ||
	    !facts_probe_works(machine->facts, "probe.timer"))
		return NULL;
	if (analysis->run_metrics)
		needs_of_metrics(machine, analysis->run_metrics, 0, &events);
	if (analysis->function_metrics && samples)
		needs_of_metrics(machine, analysis->function_metrics, counting_stretch(knobs),
				 &events);
	for (size_t i = 0; i < extra->len; i++) {
		struct event event = extra->at[i];
		if (!samples) {
			event.period = 0;
			event.precise = 0;
			event.data_access = false;
		}
		events_add(&events, machine, event.name, event);
	}
	return planner_pack(machine, &events, plan);
}

void counting_add_software(const struct machine *machine, struct events *events)
{
	static const char *const names[] = { "page-faults", "major-faults", "context-switches",
					     "cpu-migrations" };
	ARRAY_EACH(name, names)
		needs_of_software(machine, *name, 0, events);
}
