// The summary of `gpu-offload` and `gpu-hotspots`, for one stream.
#include "host/summary/gpu_sheet.h"
#include "host/summary/offload.h"

static uint64_t ns_of(const json_t *object, const char *key)
{
	return (uint64_t)(MIN(MAX(json_get_number(object, key), 0), 1e9) * 1e9 + 0.5);
}

static void unpaused_find(const json_t *summary, struct spans *unpaused)
{
	uint64_t from_ns = 0;
	size_t i;
	const json_t *pause;
	json_array_foreach(json_object_get(summary, "pauses"), i, pause) {
		spans_add(unpaused, (struct span){ from_ns, ns_of(pause, "begin_s"), 1 });
		from_ns = ns_of(pause, "end_s");
	}
	spans_add(unpaused, (struct span){ from_ns, ns_of(summary, "elapsed_s"), 1 });
}

static void devices_list(const struct offload *offload)
{
	const struct gpus *gpus = &offload->activity.gpus;
	SCOPED(str_vec_deinit) struct str_vec drivers = { 0 };
	for (size_t i = 0; i < gpus->len; i++) {
		SCOPED_FREE char *text = gpu_describe(&gpus->at[i]);
		if (gpus->at[i].computes || offload->activity.opened[i])
			ledger_row(offload->ledger, "gpus", "host", offload->host, "device", text,
				   NULL);
	}
	facts_names(stream_facts(offload->findings->stream), FACTS_OPENCL, ".icd", &drivers);
	for (size_t i = 0; i < drivers.len; i++)
		ledger_row(offload->ledger, "opencl_drivers", "name", drivers.at[i], NULL);
}

void gpu_section(json_t *summary, const struct findings *findings)
{
	const json_t *target = json_array_get(json_object_get(summary, "targets"), 0);
	struct offload offload = { summary, json_object(), findings,
				   json_get_text(target, "hostname") };
	json_object_set_new(summary, GPU_LEDGER, offload.ledger);
	activity_init(&offload.activity, findings->stream);
	unpaused_find(summary, &offload.unpaused);
	devices_list(&offload);
	offload_tasks_add(&offload);
	offload_engines_add(&offload);
	if (!offload.measured.len)
		offload_estimate(&offload);
	if (offload.measured.len) {
		ledger_count(offload.ledger, "streams", 1);
		ledger_add(offload.ledger, "measured_s",
			   spans_expose(&offload.measured, &offload.measured).seconds);
		offload_idle_add(&offload);
	}
	offload_absences_add(&offload);
	gpu_sheet_render(summary);
	activity_deinit(&offload.activity);
	spans_deinit(&offload.unpaused);
	spans_deinit(&offload.measured);
	spans_deinit(&offload.busy);
}
