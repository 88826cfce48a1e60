// From the library's reports, in any order and with any numbers, to the table of computing tasks.
#include "host/replay/task_rows.h"

#include <assert.h>

#include "proto/frame.h"
#include "proto/offload.h"
#include "tests/support/fuzz.h"

static void names_make(struct buf *out, struct cursor *in)
{
	Pb__FromAgent message = PB__FROM_AGENT__INIT;
	Pb__Record record = PB__RECORD__INIT;
	Pb__TaskName name = PB__TASK_NAME__INIT;
	message.body_case = PB__FROM_AGENT__BODY_RECORD;
	message.record = &record;
	record.body_case = PB__RECORD__BODY_TASK_NAME;
	record.task_name = &name;
	for (uint8_t count = cursor_u8(in) % 8; record.sequence < count; record.sequence++) {
		uint8_t choice = cursor_u8(in);
		struct cursor text = cursor_take(in, cursor_u8(in) % 16);
		name.source = choice % 2;
		name.id = choice / 2 % 4;
		name.text = pb_bytes(text.at, text.left);
		PB_SET(&name, api, choice / 8 % 4);
		PB_SET(&name, place, choice / 32);
		frame_append(out, &message.base);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!data)
		return 0;
	struct cursor in = cursor_over(data, size);
	SCOPED_BUF struct buf bytes = { 0 };
	SCOPED(stream_close) struct stream stream = { 0 };
	SCOPED(builder_deinit) struct builder builder;
	builder_init(&builder);
	names_make(&bytes, &in);
	stream_parse(&stream, cursor_over(bytes.at, bytes.len));
	struct task_rows *rows = task_rows_create(&stream, &builder);
	while (in.left) {
		uint8_t choice = cursor_u8(&in);
		struct unwound_item item = { .time_us = cursor_varint(&in) };
		task_rows_add(rows, &item,
			      &(struct extra){ choice & 1 ? EXTRA_TASK_END : EXTRA_TASK_LAUNCH,
					       .source = choice / 2 % 2,
					       .label = cursor_take(&in, choice / 4) });
	}
	task_rows_finish(rows);
	for (size_t i = 0; i < builder.task_name.len; i++) {
		assert(builder.task_queued_ns.at[i] <= builder.task_start_ns.at[i]);
		assert(builder.task_start_ns.at[i] <= builder.task_end_ns.at[i]);
		assert(builder.task_device.at[i] < builder.device_name.len);
	}
	return 0;
}
