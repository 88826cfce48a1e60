// Why a GPU analysis lacks a figure, and what would give it.
#include "host/pmu/planner.h"
#include "host/summary/gpu_sheet.h"
#include "host/summary/offload.h"
#include "sonde/clock.h"

// nvidia-smi may take seconds to start, and then prints at least once a second.
#define TOOL_PATIENCE_NS (3 * NS_PER_S)

static const char *tasks_absence(const struct stream *stream)
{
	if (stream->begin->subject != PB__SUBJECT__SUBJECT_LAUNCHED)
		return "tasks are timed from inside the program; let sonde launch it";
	if (!stream->begin->plan->computing_tasks)
		return "they were not asked for; leave out -knob collect-programming-api=false";
	return "no OpenCL work was seen, and no other kind is timed; check that the program chose "
	       "its device, and see the warnings";
}

static bool is_measured(const struct activity *activity, size_t gpu)
{
	for (size_t i = 0; i < activity->tracks.len; i++) {
		const struct activity_track *track = &activity->tracks.at[i];
		if (track->key.gpu == gpu && track->key.gauge == GAUGE_BUSY &&
		    (track->key.source == SOURCE_CLIENTS || track->spans.len))
			return true;
	}
	return false;
}

static char *tool_absence(const struct activity *activity, const struct stream *stream)
{
	SCOPED_FREE char *tool = facts_text(stream_facts(stream), "gpu.nvidia-smi");
	if (!*tool)
		return str_dup("NVIDIA's driver tells it only through nvidia-smi, which the target "
			       "lacks; install that, or put it in the PATH");
	if (!stream->begin->plan->watch->n_command)
		return str_dup("another rank on this host ran nvidia-smi; report the whole job");
	if (activity->tool.last_ns)
		return str_dup("nvidia-smi gives none for it, as under MIG or in some virtual "
			       "machines; go by the computing tasks, or use a whole GPU");
	if (activity->tool.complaint || activity->tool.ended)
		return str_format("nvidia-smi failed (%s); make it work on the target",
				  activity->tool.complaint ? activity->tool.complaint
							   : "it printed nothing");
	return str_dup("nvidia-smi printed nothing before the run ended; collect for longer, or "
		       "see whether it hangs on the target");
}

// NULL if the device has no PMU, or that is not at fault.
static char *pmu_absence(const struct activity *activity, const struct stream *stream, size_t gpu)
{
	SCOPED(machine_deinit) struct machine machine;
	SCOPED(plan_deinit) Pb__Plan plan = PB__PLAN__INIT;
	machine_init(&machine, stream_facts(stream));
	if (!gpu_pmu(&activity->gpus.at[gpu], &machine))
		return NULL;
	SCOPED(err_release) struct err *err = gpus_plan_engines(&activity->gpus, &machine, &plan);
	const char *problem = err ? err->message : activity->pmu_problem;
	return problem ? str_dup(problem) : NULL;
}

static char *gpu_absence(const struct activity *activity, const struct stream *stream, size_t place)
{
	const struct gpu *gpu = &activity->gpus.at[place];
	if (*gpu->switch_off)
		return str_format(
			"the driver of %s counts no time until it is told to; run 'echo 1 "
			"| sudo tee %s' on the target",
			gpu->name, gpu->switch_off);
	if (activity->opened[place] && !gpu_needs_tool(gpu)) {
		SCOPED_FREE char *pmu = pmu_absence(activity, stream, place);
		return str_format("the driver of %s gives no engine time in fdinfo%s%s", gpu->name,
				  pmu ? ", and " : "; ",
				  pmu ? pmu : "use a newer kernel (i915 has it from Linux 5.19)");
	}
	if (gpu_needs_tool(gpu))
		return tool_absence(activity, stream);
	if (!gpu_is_drm(gpu))
		return str_format(
			"the driver of %s is not DRM's, and has no counters that sonde can "
			"read; go by the computing tasks",
			gpu->name);
	if (activity->hidden)
		return str_dup("this user may not see what the processes have open; add -sudo");
	return str_format(GPU_UNUSED " had %s open under /dev/dri or /dev/accel; "
				     "check that the program uses it, and may (group 'render')",
			  gpu->name);
}

// A GPU that the subject left alone is worth a line only if there is no other.
static void gpus_explain(const struct offload *offload)
{
	const struct activity *activity = &offload->activity;
	const struct stream *stream = offload->findings->stream;
	SCOPED_FREE char *reason = NULL;
	bool any = false;
	for (size_t i = 0; i < activity->gpus.len; i++)
		any |= is_measured(activity, i);
	for (size_t i = 0; i < activity->gpus.len && stream->begin->plan->watch; i++) {
		const struct gpu *gpu = &activity->gpus.at[i];
		bool matters = activity->opened[i] || (gpu->computes && gpu_needs_tool(gpu));
		if (is_measured(activity, i) || !(matters || (gpu->computes && !any && !reason)))
			continue;
		str_replace(&reason, gpu_absence(activity, stream, i));
		SCOPED_FREE char *name = str_format(GPU_UTILIZATION " (%s)", gpu->name);
		if (any)
			sheet_unavailable(offload->summary, name, "%s", reason);
	}
	if (!any && !reason && stream->begin->plan->watch)
		reason = tool_absence(activity, stream);
	if (!any)
		sheet_unavailable(
			offload->summary, GPU_UTILIZATION, "%s",
			reason ? reason
			       : "the target has no GPU; for an OpenCL device that is the "
				 "CPU, go by the computing tasks");
}

static void doubts_add(const struct offload *offload)
{
	const struct activity *activity = &offload->activity;
	if (activity->tool.last_ns &&
	    (activity->tool.ended || activity->read_ns > activity->tool.last_ns + TOOL_PATIENCE_NS))
		sheet_warn(offload->summary,
			   "nvidia-smi %s after %.1f s, so its figures end there; see whether "
			   "'nvidia-smi -l' keeps running on the target",
			   activity->tool.ended ? "ended" : "fell silent",
			   ns_to_s(activity->tool.last_ns));
	if (activity->hidden)
		sheet_warn(offload->summary,
			   "the GPU work of up to %u process%s is missing from the engines, since "
			   "this user may not see what they have open, or there are over 500 "
			   "descriptors; add -sudo, or profile fewer processes",
			   activity->hidden, activity->hidden == 1 ? "" : "es");
}

void offload_absences_add(struct offload *offload)
{
	const struct stream *stream = offload->findings->stream;
	if (!stream->begin) {
		sheet_unavailable(offload->summary, DEVICE_TIME,
				  "the raw data has no beginning; collect again");
		return;
	}
	bool has_tasks = offload->findings->builder->task_name.len;
	if (!has_tasks)
		sheet_unavailable(offload->summary, COMPUTING_TASKS, "%s", tasks_absence(stream));
	gpus_explain(offload);
	if (!offload->measured.len)
		sheet_unavailable(
			offload->summary, DEVICE_TIME,
			"no task was timed, and no engine was read while it could work for "
			"the program; see what else is missing");
	else if (!json_object_get(offload->ledger, "transfer_s"))
		sheet_unavailable(
			offload->summary, TRANSFER_TIME,
			"the device shows no engine for copies; launch a program that uses "
			"OpenCL, whose transfers are timed");
	doubts_add(offload);
}
