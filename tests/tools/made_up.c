// Writes a profile whose every number is known, from fields on stdin that each end with NUL:
//   made_up PROFILE SUMMARY_JSON
//   "entry" EVENT UNIT PROCESS TID TIME_US WEIGHT OBJECT FRAME... ""     (no EVENT: CPU time)
//   "point" SERIES UNIT TIME_US VALUE
//   "device" NAME                                                        (of the tasks after it)
//   "task" NAME KIND STATE QUEUE TID START_NS END_NS BYTES SIZES FRAME... ""
//   "stream" HOST RANK ROLE STATE                                        (of all since the last)
// A frame is a function, which a tab and a module whose name begins with "lib" may follow.
#include "host/base/fs.h"
#include "host/profile/builder.h"

#define QUEUED_BEFORE_NS 1000

struct input {
	struct buf bytes;
	size_t at;
};

static const char *field(struct input *input)
{
	const char *text = buf_text(&input->bytes) + MIN(input->at, input->bytes.len);
	input->at += strlen(text) + 1;
	return text;
}

static uint64_t number(struct input *input)
{
	return strtoull(field(input), NULL, 10);
}

static uint32_t module_of(struct builder *builder, const char *name)
{
	uint32_t string = builder_string(builder, name);
	for (uint32_t module = 0; module < builder->module_name.len; module++)
		if (builder->module_name.at[module] == string)
			return module;
	return builder_module(builder, name, name, "");
}

static uint32_t stack_read(struct builder *builder, struct input *input)
{
	uint32_t stack = 0;
	for (const char *frame; *(frame = field(input));) {
		const char *tab = strstr(frame, "\tlib");
		SCOPED_FREE char *name =
			str_from(frame, tab ? (size_t)(tab - frame) : strlen(frame));
		uint32_t function = builder_function(
			builder,
			&(struct function_info){ name, name, "made.c",
						 tab ? module_of(builder, tab + 1) : 1, 1 });
		if (function == builder->location_function.len)
			builder_location(builder, function, "made.c", function, function, 0);
		stack = builder_stack(builder, stack, function);
	}
	return stack;
}

static void entry_read(struct builder *builder, struct input *input)
{
	const char *event = field(input);
	enum event_unit unit = str_eq(field(input), "ns") ? EVENT_UNIT_NS : EVENT_UNIT_COUNT;
	const char *process = field(input);
	struct hit hit = { .thread = builder_thread(builder, 1, (uint32_t)number(input), process,
						    process) };
	hit.time_us = number(input);
	hit.weight = number(input);
	hit.object = builder_string(builder, field(input));
	hit.stack = stack_read(builder, input);
	if (*event) {
		hit.event = builder_event(builder, event, unit);
		builder_hit(builder, &hit);
	} else {
		builder_sample(builder, hit.stack, hit.thread, 0, hit.time_us, hit.weight);
	}
}

static void point_read(struct builder *builder, struct input *input)
{
	const char *name = field(input);
	uint32_t series = builder_series(builder, name, field(input));
	uint64_t time_us = number(input);
	builder_point(builder, series, time_us, strtod(field(input), NULL));
}

static void device_read(struct builder *builder, struct input *input)
{
	builder_device(builder, field(input), "OpenCL", true);
}

static void task_read(struct builder *builder, struct input *input)
{
	struct task task = { builder_string(builder, field(input)),
			     .device = (uint32_t)builder->device_name.len - 1 };
	task.kind = (enum task_kind)number(input);
	task.state = (enum task_state)number(input);
	task.queue = (uint32_t)number(input);
	task.thread = builder_thread(builder, 1, (uint32_t)number(input), "app", "app");
	task.start_ns = number(input);
	task.end_ns = number(input);
	task.queued_ns = task.start_ns - MIN(task.start_ns, QUEUED_BEFORE_NS);
	task.bytes = number(input);
	task.sizes = builder_string(builder, field(input));
	task.stack = stack_read(builder, input);
	builder_task(builder, &task);
}

static void stream_read(struct builder *builder, struct input *input)
{
	struct stream_info info = { field(input), (uint32_t)builder->stream_number.len };
	info.rank = (uint32_t)number(input);
	info.role = (enum stream_role)number(input);
	info.state = (enum stream_state)number(input);
	builder_stream(builder, &info);
}

static void record_read(struct builder *builder, struct input *input)
{
	static const struct {
		const char *name;
		void (*read)(struct builder *, struct input *);
	} kinds[] = { { "entry", entry_read },
		      { "point", point_read },
		      { "device", device_read },
		      { "task", task_read },
		      { "stream", stream_read } };
	const char *name = field(input);
	ARRAY_EACH(kind, kinds)
		if (str_eq(name, kind->name))
			kind->read(builder, input);
}

int main(int argc, char **argv)
{
	struct input input = { 0 };
	SCOPED_JSON json_t *summary = argc == 3 ? json_loads(argv[2], 0, NULL) : NULL;
	if (!summary)
		return 2;
	for (size_t got; (got = fread(buf_room(&input.bytes, MIB), 1, MIB, stdin));)
		input.bytes.len += got;
	SCOPED(builder_deinit) struct builder builder;
	builder_init(&builder);
	builder_module(&builder, "made", "/made", "");
	while (input.at < input.bytes.len)
		record_read(&builder, &input);
	buf_deinit(&input.bytes);
	SCOPED_BUF struct buf packed = { 0 };
	builder_drain(&builder, summary, &packed);
	SCOPED(err_release) struct err *err = fs_replace(argv[1], packed.at, packed.len);
	return err != NULL;
}
