// The arithmetic of the GPU analyses, on readings and tasks whose times are exact.
#include "host/summary/gpu_sheet.h"
#include "host/summary/sheet.h"
#include "tests/support/gpu_script.h"
#include "tests/support/unit.h"

#define CLIENT "renderD128 drm-client-id: 5|"

static void assert_metric(const json_t *summary, const char *name, double expected)
{
	const json_t *value = json_object_get(json_object_get(summary, "metrics"), name);
	assert_true(json_is_number(value));
	assert_float_equal(json_number_value(value), expected, 1e-5);
}

static const json_t *row_at(const json_t *summary, const char *list, size_t place)
{
	return json_array_get(json_object_get(json_object_get(summary, "offload"), list), place);
}

static const char *bound_of(const json_t *summary)
{
	return json_get_text(json_object_get(summary, "offload"), "bound");
}

static void counter_that_steps_back_is_held(void **state)
{
	(void)state;
	SCOPED_JSON json_t *summary =
		gpu_script_summary("at 100\nclient 1 7 " CLIENT "drm-engine-gfx: 50000000 ns\n"
				   "at 200\nchange 1 drm-engine-gfx: 10 ns\n"
				   "at 300\nchange 1 drm-engine-gfx: 80000000 ns\nat 400");
	assert_metric(summary, "Device Time", 0.08);
	assert_metric(summary, "GPU Utilization", 20);
}

static void long_job_is_spread_back_and_spares_its_time(void **state)
{
	(void)state;
	SCOPED_JSON json_t *summary = gpu_script_summary(
		"at 100\nclient 1 7 " CLIENT "drm-engine-gfx: 0 ns\nat 200\nat 300\n"
		"at 400\nchange 1 drm-engine-gfx: 250000000 ns\n"
		"sample 140 prepare\nsample 160 wait\nsample 390 wait");
	assert_metric(summary, "Device Time", 0.25);
	assert_metric(summary, "Host CPU Time while Idle", 0.001);
	assert_string_equal(json_get_text(row_at(summary, "idle_hotspots", 0), "name"), "prepare");
	assert_float_equal(json_get_number(row_at(summary, "engines", 0), "peak_value"), 100, 1e-9);
}

static void cycles_count_against_their_total_across_a_reset(void **state)
{
	(void)state;
	SCOPED_JSON json_t *summary = gpu_script_summary(
		"at 100\nclient 1 7 " CLIENT "drm-cycles-ccs: 200|drm-total-cycles-ccs: 9000|"
		"drm-engine-capacity-ccs: 4\n"
		"at 200\nchange 1 drm-cycles-ccs: 700|drm-total-cycles-ccs: 10000\n"
		"at 300\nchange 1 drm-cycles-ccs: 800|drm-total-cycles-ccs: 5\n"
		"at 400\nchange 1 drm-cycles-ccs: 1000|drm-total-cycles-ccs: 1005");
	assert_metric(summary, "Device Time", 0.1);
	assert_metric(summary, "GPU Utilization", 25.0 / 4);
}

static void cycles_alone_count_against_the_top_frequency(void **state)
{
	(void)state;
	SCOPED_JSON json_t *summary = gpu_script_summary(
		"at 100\nclient 1 7 " CLIENT "drm-cycles-gpu: 0|drm-maxfreq-gpu: 500 MHz\n"
		"at 200\nchange 1 drm-cycles-gpu: 25000000");
	assert_metric(summary, "Device Time", 0.05);
}

static void only_a_new_client_brings_its_past(void **state)
{
	(void)state;
	SCOPED_JSON json_t *summary = gpu_script_summary(
		"attached\nat 1\nclient 1 7 " CLIENT "drm-engine-gfx: 1000 ns\nat 100\nat 200\n"
		"at 300\nclient 2 7 renderD128 drm-client-id: 6|drm-engine-gfx: 30000000 ns\n"
		"client 3 7 renderD128 drm-client-id: 7|drm-engine-gfx: 9000000000 ns\n"
		"at 400\nclose 2\nchange 3 drm-engine-gfx: 9010000000 ns");
	assert_metric(summary, "Device Time", 0.04);
}

static void engine_that_is_named_late_counts_whole(void **state)
{
	(void)state;
	SCOPED_JSON json_t *summary = gpu_script_summary(
		"attached\nat 1\nclient 1 7 " CLIENT "\nat 700\nat 800\nat 900\n"
		"at 1000\nclient 1 7 " CLIENT "drm-engine-compute: 800000000 ns");
	assert_metric(summary, "Device Time", 0.8);
}

static void work_that_no_task_explains_is_pointed_out(void **state)
{
	(void)state;
	SCOPED_JSON json_t *summary = gpu_script_summary(
		"task 0 0 0 1000 k\nat 100\nclient 1 7 " CLIENT "drm-engine-gfx: 90000000 ns");
	const json_t *advice = json_object_get(summary, "advice");
	assert_non_null(
		strstr(json_string_value(json_array_get(advice, json_array_size(advice) - 1)),
		       "much more than the tasks"));
}

static void tool_s_lines_come_in_pieces_and_cover_only_their_time(void **state)
{
	(void)state;
	SCOPED_JSON json_t *summary = gpu_script_summary(
		"at 500\nsay 00000000:3B:00.0, 50, [N/A], 1000, 70.5, 1980, A, B|00000000:3B\n"
		"at 700\nsay :00.0, 80, [N/A], 1000, 70.5, 1980, A, B|\nat 9000");
	assert_metric(summary, "GPU Utilization", 70);
	assert_metric(summary, "Device Busy", 70);
	assert_string_equal(json_get_text(row_at(summary, "gpus", 0), "device"),
			    "0000:3b:00.0, A, B");
	assert_non_null(
		strstr(json_string_value(json_array_get(json_object_get(summary, "warnings"), 0)),
		       "fell silent after 0.7 s"));
}

static void tasks_that_overlap_count_once_and_not_in_pauses(void **state)
{
	(void)state;
	SCOPED_JSON json_t *summary = gpu_script_summary(
		"task 0 0 10000 40000 a\ntask 0 0 20000 50000 a\ntask 1 0 45000 110000 copy\n"
		"pause 100 200\nsample 5 early\nsample 30 wait\nat 220");
	assert_metric(summary, "Compute Time", 0.04);
	assert_metric(summary, "Transfer Time", 0.05);
	assert_metric(summary, "Device Busy", 75);
	assert_metric(summary, "Idle with Tasks Queued", 0.01);
	assert_metric(summary, "Host CPU Time while Idle", 0.001);
	assert_float_equal(json_get_number(row_at(summary, "kernels", 0), "total_s"), 0.06, 1e-9);
	assert_string_equal(bound_of(summary), "transfers");
}

static const json_t *engine_peak(const json_t *summary)
{
	const json_t *engines = json_array_get(json_object_get(summary, "tables"), 1);
	assert_string_equal(json_get_text(engines, "title"), "Engines");
	return json_array_get(json_array_get(json_object_get(engines, "rows"), 0), 3);
}

static void streams_merge_by_their_sums(void **state)
{
	(void)state;
	SCOPED_JSON json_t *brief =
		gpu_script_summary("task 0 0 0 10000 k\nat 100\nfile 60\nclient 1 7 " CLIENT
				   "drm-engine-gfx: 10000000 ns");
	SCOPED_JSON json_t *lengthy = gpu_script_summary(
		"task 0 0 0 100000 k\ntask 0 0 100000 290000 k\nat 300\nfile 60\n"
		"client 1 8 " CLIENT "drm-engine-gfx: 200000000 ns");
	SCOPED_JSON json_t *idle = gpu_script_summary("at 5000");
	SCOPED_JSON json_t *merged = json_deep_copy(idle);
	json_object_del(merged, "offload");
	SCOPED_JSON json_t *index = json_object();
	gpu_sheet_merge(merged, index, brief, "node");
	gpu_sheet_merge(merged, index, lengthy, "node");
	gpu_sheet_merge(merged, index, idle, "other");
	gpu_sheet_merge_end(merged);
	assert_string_equal(bound_of(brief), "host");
	assert_string_equal(bound_of(merged), "device");
	assert_metric(merged, "Device Busy", 75);
	assert_metric(merged, "GPU Utilization", 70);
	assert_metric(merged, "Kernels", 3);
	assert_null(json_object_get(json_object_get(merged, "unavailable"), "Device Time"));
	const json_t *tasks = json_array_get(json_object_get(merged, "tables"), 0);
	const json_t *cells = json_array_get(json_object_get(tasks, "rows"), 0);
	assert_float_equal(json_number_value(json_array_get(cells, 3)), 100, 1e-6);
	assert_true(json_is_number(engine_peak(lengthy)));
	assert_true(json_is_null(engine_peak(merged)));
}

static bool advises(const json_t *summary, const char *phrase)
{
	size_t i;
	const json_t *advice;
	json_array_foreach(json_object_get(summary, "advice"), i, advice)
		if (strstr(json_string_value(advice), phrase))
			return true;
	return false;
}

// Three clients have 100 MB of their own each, and one buffer of 400 MB. Two of them are of one
// process, which also shares 50 MB in another region with the display; 20 MB of that are resident.
static void shared_buffer_counts_once(void **state)
{
	(void)state;
#define VRAM "|drm-resident-vram:500000000|drm-shared-vram:400000000"
	SCOPED_JSON json_t *summary =
		gpu_script_summary("at 100\nclient 1 7 renderD128 drm-client-id: 1" VRAM "\n"
				   "client 2 7 renderD128 drm-client-id: 2" VRAM
				   "|drm-resident-gtt:20000000|drm-shared-gtt:50000000\n"
				   "client 3 8 renderD128 drm-client-id: 3" VRAM "\nat 200");
	assert_float_equal(gpu_row_mean(row_at(summary, "gauges", 0)), 720, 1e-3);
	assert_float_equal(json_get_number(row_at(summary, "gauges", 0), "peak_value"), 720, 1e-3);
	for (size_t i = 0; i < 2; i++) {
		const json_t *process = row_at(summary, "processes", i);
		assert_float_equal(json_get_number(process, "peak_megabytes"),
				   str_eq(json_get_text(process, "pid"), "7") ? 620 : 500, 1e-3);
	}
	assert_true(advises(summary, "is 1520.0 MB and not 720.0 MB"));
}

static void buffer_that_ranks_share_counts_once(void **state)
{
	(void)state;
	SCOPED_JSON json_t *rank =
		gpu_script_summary("at 100\nclient 1 7 renderD128 drm-client-id: 1" VRAM);
	SCOPED_JSON json_t *merged = json_deep_copy(rank);
	SCOPED_JSON json_t *index = json_object();
	json_object_del(merged, "offload");
	for (int i = 0; i < 4; i++)
		gpu_sheet_merge(merged, index, rank, "node");
	gpu_sheet_merge_end(merged);
	assert_float_equal(gpu_row_mean(row_at(rank, "gauges", 0)), 500, 1e-3);
	assert_false(advises(rank, "shared buffers"));
	assert_float_equal(gpu_row_mean(row_at(merged, "gauges", 0)), 800, 1e-3);
	assert_true(advises(merged, "is 2000.0 MB and not 800.0 MB"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(counter_that_steps_back_is_held),
		cmocka_unit_test(long_job_is_spread_back_and_spares_its_time),
		cmocka_unit_test(cycles_count_against_their_total_across_a_reset),
		cmocka_unit_test(cycles_alone_count_against_the_top_frequency),
		cmocka_unit_test(only_a_new_client_brings_its_past),
		cmocka_unit_test(engine_that_is_named_late_counts_whole),
		cmocka_unit_test(work_that_no_task_explains_is_pointed_out),
		cmocka_unit_test(tool_s_lines_come_in_pieces_and_cover_only_their_time),
		cmocka_unit_test(tasks_that_overlap_count_once_and_not_in_pauses),
		cmocka_unit_test(streams_merge_by_their_sums),
		cmocka_unit_test(shared_buffer_counts_once),
		cmocka_unit_test(buffer_that_ranks_share_counts_once),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
