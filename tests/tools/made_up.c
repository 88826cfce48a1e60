// Writes a profile whose every number is known, from fields on stdin that each end with NUL:
//   made_up PROFILE SUMMARY_JSON
//   "entry" EVENT UNIT PROCESS TID TIME_US WEIGHT OBJECT FRAME... ""     (no EVENT: CPU time)
//   "point" SERIES UNIT TIME_US VALUE
#include "host/base/fs.h"
#include "host/profile/builder.h"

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

static uint32_t stack_read(struct builder *builder, struct input *input)
{
	uint32_t stack = 0;
	for (const char *name; *(name = field(input));) {
		uint32_t function = builder_function(
			builder, &(struct function_info){ name, name, "made.c", 1, 1 });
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
		(str_eq(field(&input), "point") ? point_read : entry_read)(&builder, &input);
	buf_deinit(&input.bytes);
	SCOPED_BUF struct buf packed = { 0 };
	builder_pack(&builder, summary, &packed);
	SCOPED(err_release) struct err *err = fs_replace(argv[1], packed.at, packed.len);
	return err != NULL;
}
