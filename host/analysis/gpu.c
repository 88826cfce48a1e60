// Work on GPUs and other accelerators, beside the CPU's samples.
#include "host/analysis/analysis.h"
#include "host/pmu/gpu_sources.h"
#include "proto/message.h"
#include "sonde/clock.h"

#define INTERVAL_DEFAULT_NS (25 * NS_PER_MS)

static struct err *plan_offload(struct facts facts, const struct knobs *knobs, Pb__Plan *plan,
				struct str_vec *notes)
{
	SCOPED(gpus_deinit) struct gpus gpus;
	SCOPED(machine_deinit) struct machine machine;
	gpus_init(&gpus, facts);
	machine_init(&machine, facts);
	if (knobs->ring_buffer_ns)
		return err_new(ERR_USAGE, "-ring-buffer keeps only the CPU's samples, and nothing "
					  "of a GPU; leave it out, or collect hotspots");
	TRY(analysis_hotspots.plan(facts, knobs, plan, notes));
	PB_SET(plan, computing_tasks, !knobs->no_tasks);
	gpus_plan_watch(&gpus, facts,
			knobs->device_interval_ns ? knobs->device_interval_ns : INTERVAL_DEFAULT_NS,
			plan);
	// The summary gives the reason for what is left out.
	if (plan->sampler != PB__SAMPLER__SAMPLER_PTRACE)
		err_destroy(gpus_plan_engines(&gpus, &machine, plan));
	return NULL;
}

static struct err *plan_gpu_hotspots(struct facts facts, const struct knobs *knobs, Pb__Plan *plan,
				     struct str_vec *notes)
{
	SCOPED(gpus_deinit) struct gpus gpus;
	gpus_init(&gpus, facts);
	TRY(gpus_require(&gpus, facts));
	return plan_offload(facts, knobs, plan, notes);
}

const struct analysis analysis_gpu_offload = {
	.name = "gpu-offload",
	.suffix = "go",
	.help = "whether host, transfers or device bound the run; hotspots while the device idles",
	.plan = plan_offload,
	.survey = SURVEY_GPUS,
	.check = { .stacks = true, .gpu = true, .opencl = true },
};

const struct analysis analysis_gpu_hotspots = {
	.name = "gpu-hotspots",
	.suffix = "gh",
	.help = "a GPU's computing tasks by time, and how busy its engines are",
	.plan = plan_gpu_hotspots,
	.survey = SURVEY_GPUS,
	.check = { .stacks = true, .gpu = true },
};
