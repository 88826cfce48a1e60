// A stream's first record and its counts, as lengths and messages, through each analysis's summary.
#include "host/analysis/analysis.h"
#include "host/summary/sections.h"
#include "proto/frame.h"
#include "tests/support/fuzz.h"

// Each of the plan's events gets a hit, so that the tables of functions have a row.
static void hits_make(const Pb__Plan *plan, struct builder *builder)
{
	struct hit hit = { .stack = builder_stack(builder, 0, 0),
			   .thread = builder_thread(builder, 1, 1, "a", "a"),
			   .object = builder_string(builder, "L1: [heap]") };
	builder_sample(builder, hit.stack, hit.thread, 0, 0, plan->period_ns);
	for (size_t i = 0; i < plan->n_groups; i++) {
		for (size_t j = 0; j < plan->groups[i]->n_events; j++) {
			SCOPED_FREE char *name = pb_to_text(plan->groups[i]->events[j]->name);
			hit.event = builder_event(builder, name, EVENT_UNIT_COUNT);
			hit.weight = plan->groups[i]->events[j]->period * 1000;
			builder_hit(builder, &hit);
		}
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_BUF struct buf bytes = { 0 };
	SCOPED(stream_close) struct stream stream = { 0 };
	for (struct cursor in = cursor_over(data, size); in.left;) {
		SCOPED_PARCEL struct parcel parcel = { 0 };
		uint64_t len = cursor_varint(&in);
		if (parcel_unpack(&parcel, &pb__from_agent__descriptor,
				  cursor_take(&in, MIN(len, in.left))))
			frame_append(&bytes, parcel.message);
	}
	stream_parse(&stream, cursor_over(bytes.at, bytes.len));
	for (size_t i = 0; stream.begin && analysis_at(i); i++) {
		SCOPED_JSON json_t *summary =
			json_pack("{s:s, s:f}", "analysis", analysis_at(i)->name, "elapsed_s", 1.0);
		SCOPED(builder_deinit) struct builder builder;
		builder_init(&builder);
		hits_make(stream.begin->plan, &builder);
		metrics_section(summary,
				&(struct findings){ .stream = &stream,
						    .tally = &(struct tally){ .samples = 100 },
						    .builder = &builder });
	}
	return 0;
}
