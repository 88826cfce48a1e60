#include "host/summary/gpu_sheet.h"

#include "host/base/text.h"
#include "host/summary/ledger.h"

#define SHORT_KERNEL_S 20e-6
#define SHARING_MATTERS 0.01

struct split {
	double all_s, kernel_s, transfer_s, idle_s;
};

void gpu_sheet_merge(json_t *merged, json_t *index, const json_t *part, const char *host)
{
	if (!json_object_get(part, GPU_LEDGER))
		return;
	if (!json_object_get(merged, GPU_LEDGER))
		json_object_set_new(merged, GPU_LEDGER, json_object());
	ledger_merge(json_object_get(merged, GPU_LEDGER), index, json_object_get(part, GPU_LEDGER),
		     host);
}

// What one stream lacks, another may have.
static void shown(json_t *summary, const char *name, json_t *details, int level)
{
	json_object_del(json_object_get(summary, "unavailable"), name);
	if (level)
		json_object_set_new(details, "level", json_integer(level));
}

static void metric_add(json_t *summary, const char *name, const char *unit, double value, int level)
{
	shown(summary, name, sheet_metric(summary, name, unit, value), level);
}

static void count_add(json_t *summary, const char *name, uint64_t count, int level)
{
	shown(summary, name, sheet_count(summary, name, count), level);
}

static void times_add(json_t *summary, const json_t *ledger, struct split split)
{
	bool has_transfers = json_object_get(ledger, "transfer_s");
	double busy_s = split.kernel_s + split.transfer_s;
	metric_add(summary, "Device Busy", "%", 100 * busy_s / split.all_s, 0);
	metric_add(summary, DEVICE_TIME, "s", busy_s, 0);
	if (has_transfers) {
		metric_add(summary, "Compute Time", "s", split.kernel_s, 1);
		metric_add(summary, TRANSFER_TIME, "s", split.transfer_s, 1);
	}
	metric_add(summary, "Device Idle Time", "s", split.idle_s, 0);
	if (json_object_get(ledger, "queued_s"))
		metric_add(summary, "Idle with Tasks Queued", "s",
			   json_get_number(ledger, "queued_s"), 1);
	metric_add(summary, "Host CPU Time while Idle", "s", json_get_number(ledger, "idle_cpu_s"),
		   0);
	if (json_object_get(ledger, "device_cpu_s"))
		metric_add(summary, "CPU Time of Device Threads", "s",
			   json_get_number(ledger, "device_cpu_s"), 0);
}

static void counts_add(json_t *summary, const json_t *ledger)
{
	static const char *const mishaps[][2] = { { "failed", "Failed" },
						  { "unfinished", "Never Ended" },
						  { "timeless", "Ended without Times" } };
	uint64_t kernels = json_get_count(ledger, "kernel_count");
	uint64_t transfers = json_get_count(ledger, "transfer_count");
	count_add(summary, COMPUTING_TASKS, kernels + transfers, 0);
	count_add(summary, "Kernels", kernels, 1);
	count_add(summary, "Transfers", transfers, 1);
	ARRAY_EACH(mishap, mishaps)
		if (json_get_count(ledger, (*mishap)[0]))
			count_add(summary, (*mishap)[1], json_get_count(ledger, (*mishap)[0]), 1);
	count_add(summary, "Bytes to Device", json_get_count(ledger, "bytes_to_device"), 0);
	count_add(summary, "Bytes from Device", json_get_count(ledger, "bytes_from_device"), 0);
}

// That of the busiest engine: by the subject's own work, if any was counted.
static void utilization_add(json_t *summary, const json_t *ledger)
{
	double most[2] = { -1, -1 };
	size_t i;
	const json_t *row;
	json_array_foreach(json_object_get(ledger, "engines"), i, row) {
		bool is_own = json_object_get(row, "busy_s");
		most[is_own] = MAX(most[is_own], gpu_row_mean(row));
	}
	if (MAX(most[0], most[1]) >= 0)
		metric_add(summary, GPU_UTILIZATION, "%", most[most[1] > 0 || most[0] < 0], 0);
}

static const char *first_name(const json_t *ledger, const char *list)
{
	return json_get_text(json_array_get(json_object_get(ledger, list), 0), "name");
}

static void host_advise(json_t *summary, const json_t *ledger, struct split split)
{
	double active_s = json_get_number(ledger, "active_s");
	double busy_s = split.kernel_s + split.transfer_s;
	double kernels = json_get_number(ledger, "kernel_count");
	double cpu_s =
		json_get_number(ledger, "idle_cpu_s") + json_get_number(ledger, "unplaced_cpu_s");
	const char *hottest = first_name(ledger, "idle_hotspots");
	SCOPED_FREE char *remedy =
		json_get_number(ledger, "queued_s") > split.idle_s / 2
			? str_dup("mostly tasks were queued and had not begun, as when kernels are "
				  "compiled at their first launch, or other processes have the "
				  "device")
		: cpu_s < split.idle_s / 2 || !*hottest
			? str_dup("the host mostly did not run either, and 'sonde collect "
				  "threading' shows why")
			: str_format("speed up, offload or overlap the hotspots of that time, "
				     "first %s",
				     hottest);
	sheet_advice(summary,
		     "the run is bound by the host: the device was idle for %.0f%% of the time; %s",
		     100 * split.idle_s / split.all_s, remedy);
	if (active_s > 0 && active_s - busy_s < split.idle_s / 2 && busy_s > active_s / 2)
		sheet_advice(
			summary,
			"most of that is start-up and exit: from its first task to its last, the "
			"device was busy for %.0f%% of the time; profile a longer run, or use "
			"-resume-after",
			100 * busy_s / active_s);
	else if (kernels >= 1000 && split.kernel_s / kernels < SHORT_KERNEL_S)
		sheet_advice(summary,
			     "a kernel takes %.1f \u00b5s on average, about what its launch costs; "
			     "give each more work",
			     1e6 * split.kernel_s / kernels);
}

static void verdict_add(json_t *summary, json_t *ledger, struct split split)
{
	const char *kernel = first_name(ledger, "kernels");
	const char *bound = split.idle_s >= MAX(split.kernel_s, split.transfer_s) ? "host"
			    : split.transfer_s > split.kernel_s			  ? "transfers"
										  : "device";
	json_object_set_new(ledger, "bound", json_string(bound));
	if (str_eq(bound, "host"))
		host_advise(summary, ledger, split);
	else if (str_eq(bound, "transfers"))
		sheet_advice(
			summary,
			"the run is bound by transfers: for %.0f%% of the time the device only "
			"copied; keep data on the device, or overlap copies with kernels",
			100 * split.transfer_s / split.all_s);
	else
		sheet_advice(summary,
			     "the run is bound by the device: it computed for %.0f%% of the time; "
			     "speed up %s%s",
			     100 * split.kernel_s / split.all_s,
			     *kernel ? "its kernels, first " : "the work that it is given", kernel);
}

static double busiest_engine_s(const json_t *ledger)
{
	double most_s = 0;
	size_t i;
	const json_t *row;
	json_array_foreach(json_object_get(ledger, "engines"), i, row)
		most_s =
			MAX(most_s, gpu_row_mean(row) / 100 * json_get_number(row, "peak_seconds"));
	return most_s;
}

static void method_add(json_t *summary, const json_t *ledger, struct split split)
{
	uint64_t streams = json_get_count(ledger, "streams");
	bool whole = json_get_count(ledger, "from_whole_devices");
	if (whole || json_get_count(ledger, "from_clients"))
		sheet_advice(summary,
			     "where no task was timed, device time is an estimate from how busy %s",
			     whole ? "whole GPUs were, which includes other programs' work"
				   : "the engines were between readings");
	else if (split.all_s > 0 && busiest_engine_s(ledger) > 1.1 * split.all_s - split.idle_s)
		sheet_advice(
			summary,
			"the engines did much more than the tasks that were timed, as through "
			"Vulkan or Level Zero; with -knob collect-programming-api=false, device "
			"time comes from them");
	if (streams > 1)
		sheet_advice(summary,
			     "device times are sums over the %s streams that have any; each is "
			     "idle when it has no work of its own on a device",
			     text_count(streams).text);
}

static void sharing_add(json_t *summary, const json_t *ledger)
{
	const json_t *most = NULL;
	size_t i;
	const json_t *row;
	json_array_foreach(json_object_get(ledger, "gauges"), i, row)
		most = gpu_row_repeated(row) > gpu_row_repeated(most) ? row : most;
	if (most && gpu_row_repeated(most) >= SHARING_MATTERS * gpu_row_mean(most))
		sheet_advice(summary,
			     "several clients of %s have shared buffers, which count once; the "
			     "driver does not say which they are, and if they all differ, the mean "
			     "memory is %.1f MB and not %.1f MB",
			     json_get_text(most, "device"),
			     gpu_row_mean(most) + gpu_row_repeated(most), gpu_row_mean(most));
}

void gpu_sheet_render(json_t *summary)
{
	json_t *ledger = json_object_get(summary, GPU_LEDGER);
	bool is_offload = str_eq(json_get_text(summary, "analysis"), "gpu-offload");
	struct split split = { json_get_number(ledger, "measured_s"),
			       json_get_number(ledger, "kernel_s"),
			       json_get_number(ledger, "transfer_s") };
	split.idle_s = MAX(split.all_s - split.kernel_s - split.transfer_s, 0);
	gpu_tables_add(summary, ledger, is_offload);
	if (split.all_s > 0)
		times_add(summary, ledger, split);
	utilization_add(summary, ledger);
	if (json_object_get(ledger, "kernel_count"))
		counts_add(summary, ledger);
	if (split.all_s > 0 && is_offload)
		verdict_add(summary, ledger, split);
	method_add(summary, ledger, split);
	sharing_add(summary, ledger);
}

void gpu_sheet_merge_end(json_t *merged)
{
	if (!json_object_get(merged, GPU_LEDGER))
		return;
	json_object_del(merged, "tables");
	json_object_del(merged, "advice");
	gpu_sheet_render(merged);
}
