#include "host/replay/task_rows.h"

#include <inttypes.h>

#include "host/profile/builder.h"
#include "host/replay/device_clock.h"
#include "proto/offload.h"
#include "sonde/clock.h"

// Keeps sums far from overflow.
#define BYTES_MAX (UINT64_C(1) << 44)

// The keys of the maps begin with the source.
struct task_rows {
	struct builder *builder;
	struct map names, devices, queues;
	struct map launches;		     // tasks that have no end yet
	struct map clocks;		     // by device: a device_task_vec
	struct map known_devices, namesakes; // by name
	uint64_t last_sizes[6];
	uint32_t last_sizes_text;
};

// Processes that use one device share its row. Reports go by names, so namesakes get numbers.
static uint32_t device_row(struct task_rows *rows, const char *text, const Pb__TaskName *name)
{
	const char *api = name->api == OFFLOAD_OPENCL ? "OpenCL" : "";
	uint32_t string = builder_string(rows->builder, text);
	struct map_slot *slot = map_claim(&rows->known_devices, string, name->place);
	if (slot->value)
		return (uint32_t)slot->value - 1;
	uint64_t number = ++map_claim(&rows->namesakes, string, 0)->value;
	SCOPED_FREE char *shown =
		number > 1 ? str_format("%s #%" PRIu64, text, number) : str_dup(text);
	slot->value = 1 + builder_device(rows->builder, shown, api, name->is_gpu);
	return (uint32_t)slot->value - 1;
}

static void name_add(struct task_rows *rows, const Pb__TaskName *name)
{
	SCOPED_FREE char *text =
		str_from(name->text.data, MIN(name->text.len, OFFLOAD_NAME_MAX_BYTES));
	if (name->api) {
		uint32_t row = device_row(rows, text, name);
		map_claim(&rows->devices, name->source, name->id)->value = 1 + row;
		return;
	}
	map_claim(&rows->names, name->source, name->id)->value =
		1 + builder_string(rows->builder, text);
}

struct task_rows *task_rows_create(const struct stream *stream, struct builder *builder)
{
	struct task_rows *rows = MEM_NEW(struct task_rows);
	rows->builder = builder;
	for (size_t i = 0; i < stream->task_names.len; i++) {
		SCOPED_PARCEL struct parcel parcel = { 0 };
		const Pb__Record *record = stream_record(&parcel, stream->task_names.at[i]);
		if (record)
			name_add(rows, record->task_name);
	}
	return rows;
}

static uint32_t sizes_text(struct task_rows *rows, const struct offload_report *report)
{
	uint64_t sizes[ARRAY_LEN(rows->last_sizes)];
	SCOPED_BUF struct buf text = { 0 };
	if (!report->global[0])
		return 0;
	memcpy(sizes, report->global, sizeof(report->global));
	memcpy(sizes + 3, report->local, sizeof(report->local));
	if (!memcmp(sizes, rows->last_sizes, sizeof(sizes)))
		return rows->last_sizes_text;
	for (size_t i = 0; i < ARRAY_LEN(sizes); i++)
		if (sizes[i])
			buf_format(&text, "%s%" PRIu64, i == 3 ? " / " : i ? "x" : "", sizes[i]);
	memcpy(rows->last_sizes, sizes, sizeof(sizes));
	return rows->last_sizes_text = builder_string(rows->builder, buf_text(&text));
}

static void task_describe(struct task_rows *rows, uint64_t source,
			  const struct offload_report *report, struct task *task)
{
	static const enum task_kind kinds[] = {
		[OFFLOAD_KERNEL] = TASK_KERNEL,
		[OFFLOAD_TO_DEVICE] = TASK_TO_DEVICE,
		[OFFLOAD_FROM_DEVICE] = TASK_FROM_DEVICE,
		[OFFLOAD_ON_DEVICE] = TASK_ON_DEVICE,
		[OFFLOAD_FILL] = TASK_FILL,
		[OFFLOAD_MAP] = TASK_MAP,
		[OFFLOAD_UNMAP] = TASK_UNMAP,
		[OFFLOAD_MIGRATE] = TASK_MIGRATE,
		[OFFLOAD_HOST_COPY] = TASK_HOST_COPY,
	};
	uint64_t name = map_get(&rows->names, source, report->name);
	uint64_t device = map_get(&rows->devices, source, report->device);
	struct map_slot *queue = map_claim(&rows->queues, source, report->queue);
	if (!queue->value)
		queue->value = rows->queues.len;
	task->name = name ? (uint32_t)name - 1 : builder_string(rows->builder, "[unnamed task]");
	task->kind =
		report->kind && report->kind < ARRAY_LEN(kinds) ? kinds[report->kind] : TASK_OTHER;
	task->device = device ? (uint32_t)device - 1
			      : device_row(rows, "[unnamed device]", &(Pb__TaskName){ .api = 0 });
	task->queue = (uint32_t)queue->value;
	task->bytes = MIN(report->bytes, BYTES_MAX);
	task->sizes = sizes_text(rows, report);
}

static void launch_remove(struct task_rows *rows, uint64_t source, uint64_t number)
{
	free(map_get_pointer(&rows->launches, source, number));
	map_remove(&rows->launches, source, number);
}

// Until the clock is known, the task starts at 0.
static void clock_add(struct task_rows *rows, uint64_t source, const struct task *task,
		      const struct offload_report *end, uint64_t seen_ns)
{
	struct map_slot *slot = map_claim(&rows->clocks, source, task->device);
	if (!slot->pointer)
		slot->pointer = MEM_NEW(struct device_task_vec);
	struct device_task_vec *tasks = slot->pointer;
	VEC_PUSH(tasks, { task->queued_ns, zigzag_decode(end->skew_ns), end->wait_ns,
			  seen_ns - MIN(seen_ns, end->run_ns), rows->builder->task_name.len });
}

static void end_add(struct task_rows *rows, uint64_t source, const struct offload_report *end,
		    uint64_t time_ns)
{
	const struct task *launched = map_get_pointer(&rows->launches, source, end->launch);
	if (!launched)
		return;
	struct task task = *launched;
	launch_remove(rows, source, end->launch);
	if (end->outcome == OFFLOAD_WITHDRAWN)
		return;
	task.state = end->outcome == OFFLOAD_FAILED ? TASK_FAILED : TASK_TIMELESS;
	if (end->outcome == OFFLOAD_DONE && MAX(end->wait_ns, end->run_ns) <= DEVICE_SPAN_MAX_NS) {
		clock_add(rows, source, &task, end, time_ns + NS_PER_US);
		task.state = TASK_DONE;
		task.start_ns = 0;
		task.end_ns = end->run_ns;
	}
	builder_task(rows->builder, &task);
}

void task_rows_add(struct task_rows *rows, const struct unwound_item *item,
		   const struct extra *extra)
{
	struct offload_report report;
	if (!offload_report_parse(extra->label, &report))
		return;
	uint64_t time_ns = MIN(item->time_us, DEVICE_TIME_MAX_NS / NS_PER_US - 2) * NS_PER_US;
	if (extra->event == EXTRA_TASK_END) {
		end_add(rows, extra->source, &report, time_ns);
		return;
	}
	struct task *task = MEM_NEW(struct task);
	*task = (struct task){ .state = TASK_UNFINISHED,
			       .thread = item->thread,
			       .stack = item->stack };
	task->queued_ns = task->start_ns = task->end_ns = time_ns + report.odd_ns % NS_PER_US;
	task_describe(rows, extra->source, &report, task);
	launch_remove(rows, extra->source, report.launch);
	map_claim(&rows->launches, extra->source, report.launch)->pointer = task;
}

static bool is_plumbing(const struct builder *builder, uint32_t stack)
{
	const char *name = builder_function_module(builder, builder_leaf_function(builder, stack));
	return str_eq(name, OFFLOAD_LIBRARY) || str_starts(name, "libOpenCL.so") ||
	       str_starts(name, "libOpenCL-");
}

// A task's stack ends with the program's own call.
static void stacks_trim(struct builder *builder)
{
	SCOPED(map_deinit) struct map trimmed = { 0 };
	for (size_t i = 0; i < builder->task_stack.len; i++) {
		uint32_t stack = builder->task_stack.at[i];
		struct map_slot *slot = map_claim(&trimmed, stack, 0);
		while (!slot->value && builder->stack_parent.at[stack] &&
		       is_plumbing(builder, stack))
			stack = builder->stack_parent.at[stack];
		slot->value = slot->value ? slot->value : (uint64_t)stack + 1;
		builder->task_stack.at[i] = (uint32_t)(slot->value - 1);
	}
}

void task_rows_finish(struct task_rows *rows)
{
	struct builder *builder = rows->builder;
	MAP_EACH(slot, &rows->clocks) {
		struct device_task_vec *tasks = slot->pointer;
		device_clock_place(tasks, builder->task_start_ns.at);
		for (size_t i = 0; i < tasks->len; i++)
			builder->task_end_ns.at[tasks->at[i].row] +=
				builder->task_start_ns.at[tasks->at[i].row];
		VEC_FREE(tasks);
		free(tasks);
	}
	MAP_EACH(slot, &rows->launches) {
		builder_task(builder, slot->pointer);
		free(slot->pointer);
	}
	stacks_trim(builder);
	struct map *maps[] = { &rows->names,	&rows->devices, &rows->queues,
			       &rows->launches, &rows->clocks,	&rows->known_devices,
			       &rows->namesakes };
	ARRAY_EACH(map, maps)
		map_deinit(*map);
	free(rows);
}
