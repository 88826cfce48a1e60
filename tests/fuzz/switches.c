// From switches, pauses and sensors' readings, in any order, to the summaries that use them.
#include <assert.h>

#include "host/summary/sections.h"
#include "proto/extra.h"
#include "proto/frame.h"
#include "sonde/clock.h"
#include "tests/support/fuzz.h"

#define THREADS 3
#define SENSORS 4

static void record_append(struct buf *out, Pb__Record *record, Pb__Record__BodyCase body)
{
	Pb__FromAgent message = PB__FROM_AGENT__INIT;
	message.body_case = PB__FROM_AGENT__BODY_RECORD;
	message.record = record;
	record->body_case = body;
	frame_append(out, &message.base);
	record->sequence++;
}

static void readings_append(struct buf *out, Pb__Record *record, struct cursor *in)
{
	Pb__Readings readings = PB__READINGS__INIT;
	Pb__Readings__Sensor sensors[SENSORS];
	Pb__Readings__Sensor *list[SENSORS];
	int64_t values[SENSORS];
	for (size_t i = 0; i < SENSORS; i++) {
		pb__readings__sensor__init(list[i] = &sensors[i]);
		sensors[i].kind = cursor_u8(in) % 8;
		values[i] = (int64_t)zigzag_decode(cursor_varint(in));
	}
	readings.time_ns = cursor_varint(in);
	readings.sensors = list;
	readings.values = values;
	readings.n_sensors = readings.n_values = SENSORS;
	record->readings = &readings;
	record_append(out, record, PB__RECORD__BODY_READINGS);
	record->readings = NULL;
}

static void stream_make(struct buf *out, struct cursor *in)
{
	Pb__Record record = PB__RECORD__INIT;
	Pb__Plan plan = PB__PLAN__INIT;
	Pb__Begin begin = PB__BEGIN__INIT;
	Pb__Mark mark = PB__MARK__INIT;
	uint8_t counts = cursor_u8(in);
	PB_SET(&plan, preemption_unflagged, counts >> 7);
	begin.plan = &plan;
	record.begin = &begin;
	record_append(out, &record, PB__RECORD__BODY_BEGIN);
	record.mark = &mark;
	for (int i = 0; i < counts % 4; i++) {
		mark.kind = cursor_u8(in) % 3;
		mark.time_ns = cursor_varint(in) * NS_PER_US;
		record_append(out, &record, PB__RECORD__BODY_MARK);
	}
	for (int i = 0; i < counts / 4 % 4; i++)
		readings_append(out, &record, in);
}

static void items_add(struct hits *hits, struct modules *modules, struct cursor in)
{
	struct builder *builder = modules->builder;
	SCOPED_BUF struct buf bytes = { 0 };
	uint32_t stacks[] = {
		builder_stack(builder, 0, modules_marker(modules, "[unknown]", "", FUNCTION_PLAIN)),
		builder_stack(builder, 0,
			      modules_marker(modules, "futex", "[kernel]", FUNCTION_PLAIN)),
	};
	while (in.left) {
		uint8_t choice = cursor_u8(&in);
		uint8_t more = cursor_u8(&in);
		bytes.len = 0;
		extra_put(&bytes, &(struct extra){ choice % 16, more % 4, more / 4 % 4,
						   more / 32 % 4, more % 2 });
		hits_add(hits, &(struct unwound_item){
				       stacks[more >> 7],
				       builder_thread(builder, 1, choice / 16 % THREADS, "", ""),
				       more / 16 % 4, cursor_varint(&in), choice >> 7,
				       cursor_over(bytes.at + 2, bytes.len - 2) });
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
	SCOPED(modules_deinit) struct modules modules = { .stream = &stream, .builder = &builder };
	SCOPED_JSON json_t *summary = json_object();
	struct tally tally = { 0 };
	builder_init(&builder);
	stream_make(&bytes, &in);
	stream_parse(&stream, cursor_over(bytes.at, bytes.len));
	struct hits *hits = hits_create(&stream, &modules);
	items_add(hits, &modules, in);
	hits_finish(hits, &tally.waits);
	struct findings findings = { .stream = &stream,
				     .tally = &tally,
				     .account = &(struct account){ 0 },
				     .builder = &builder };
	threading_section(summary, &findings);
	system_section(summary, &findings);

	const struct concurrency *concurrency = &tally.waits.concurrency;
	uint64_t histogram_us = 0;
	ARRAY_EACH(us, concurrency->running_us)
		histogram_us += *us;
	assert(histogram_us == concurrency->watched_us);
	assert(concurrency->most_runnable <= THREADS);
	assert(tally.waits.blocked.us + tally.waits.preempted.us + tally.waits.unclassified_us <=
	       THREADS * concurrency->watched_us);
	return 0;
}
