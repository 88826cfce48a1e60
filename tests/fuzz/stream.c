// From a stream to its summary. The input is records, each after its length, with their chunks not
// yet compressed.
#include <assert.h>

#include "host/summary/summary.h"
#include "proto/frame.h"
#include "proto/slice.h"
#include "tests/support/fuzz.h"

static void say_nothing(struct console *console, const char *text)
{
	(void)console;
	(void)text;
}

static void record_frame(struct buf *out, struct cursor body)
{
	SCOPED_PARCEL struct parcel parcel = { 0 };
	SCOPED_BUF struct buf scratch = { 0 };
	const Pb__Record *given = parcel_unpack(&parcel, &pb__record__descriptor, body);
	if (!given) {
		buf_put(out, body.at, body.left);
		return;
	}
	Pb__Record record = *given;
	Pb__Chunk chunk;
	if (record.body_case == PB__RECORD__BODY_CHUNK) {
		chunk = *record.chunk;
		chunk.data = slice_pack(&scratch, chunk.data.data, chunk.data.len);
		record.chunk = &chunk;
	}
	Pb__JitNames names;
	if (record.body_case == PB__RECORD__BODY_JIT_NAMES) {
		names = *record.jit_names;
		names.data = slice_pack(&scratch, names.data.data, names.data.len);
		record.jit_names = &names;
	}
	Pb__FromAgent message = PB__FROM_AGENT__INIT;
	message.body_case = PB__FROM_AGENT__BODY_RECORD;
	message.record = &record;
	frame_append(out, &message.base);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_BUF struct buf bytes = { 0 };
	for (struct cursor in = cursor_over(data, size); in.left;) {
		uint64_t len = cursor_varint(&in);
		record_frame(&bytes, cursor_take(&in, MIN(len, in.left)));
	}
	struct console silent = { say_nothing, say_nothing, NULL };
	struct result result = { .binaries_dir = "/dev/null", .ticket_path = "/dev/null/none" };
	struct receipt receipt = { 0 };
	struct str_vec notes = { 0 };
	struct tally tally = { 0 };
	SCOPED(stream_close) struct stream stream = { 0 };
	SCOPED(builder_deinit) struct builder builder;
	builder_init(&builder);
	SCOPED(modules_deinit) struct modules modules = { &result, &receipt, &stream, &builder };
	stream_parse(&stream, cursor_over(bytes.at, bytes.len));
	replay_stream(&stream, &modules, &silent, &tally);
	struct account account = account_settle(&stream, &tally, &modules);
	SCOPED_JSON json_t *summary = summary_make(&(struct findings){
		&result, &receipt, &stream, &tally, &account, &notes, &builder });
	assert(stream.end || str_eq(json_get_text(summary, "status"), "partial"));
	return 0;
}
