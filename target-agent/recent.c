#include "target-agent/recent.h"

#include "proto/message.h"
#include "sonde/clock.h"

void recent_init(struct recent *recent, uint64_t span_ns, size_t limit_bytes)
{
	*recent = (struct recent){ .span_ns = span_ns, .limit_bytes = limit_bytes };
	pthread_mutex_init(&recent->lock, NULL);
}

void recent_deinit(struct recent *recent)
{
	VEC_EACH(segment, &recent->segments)
		buf_deinit(&segment->frames);
	VEC_FREE(&recent->segments);
	pthread_mutex_destroy(&recent->lock);
}

// Segments are in the order of their newest chunks, so the one that grows moves to the end.
static bool segment_take(struct recent *recent, const Pb__Chunk *chunk, struct held_segment *out)
{
	for (size_t i = recent->segments.len; chunk->index && i--;) {
		struct held_segment *segment = &recent->segments.at[i];
		if (segment->lane != chunk->lane || segment->number != chunk->segment)
			continue;
		*out = *segment;
		memmove(segment, segment + 1, (--recent->segments.len - i) * sizeof(*segment));
		return true;
	}
	*out = (struct held_segment){ .lane = chunk->lane, .number = chunk->segment };
	return !chunk->index;
}

static void prune(struct recent *recent, uint64_t now_ns)
{
	while (recent->segments.len > 1) {
		struct held_segment *oldest = recent->segments.at;
		bool wanted = now_ns - oldest->last_ns < recent->span_ns;
		if (wanted && recent->bytes <= recent->limit_bytes)
			break;
		recent->squeezed |= wanted;
		recent->bytes -= oldest->frames.len;
		buf_deinit(&oldest->frames);
		memmove(oldest, oldest + 1, --recent->segments.len * sizeof(*oldest));
	}
}

bool recent_add(struct recent *recent, const Pb__Chunk *chunk)
{
	struct held_segment segment;
	pthread_mutex_lock(&recent->lock);
	bool whole = segment_take(recent, chunk, &segment);
	if (whole) {
		recent->bytes -= segment.frames.len;
		frame_append(&segment.frames, &chunk->base);
		recent->bytes += segment.frames.len;
		segment.samples += chunk->samples;
		segment.last_ns = clock_now_ns();
		VEC_PUSH(&recent->segments, segment);
		prune(recent, segment.last_ns);
	}
	pthread_mutex_unlock(&recent->lock);
	return whole;
}

uint64_t recent_release(struct recent *recent, struct outbox *outbox)
{
	uint64_t samples = 0;
	VEC_EACH(segment, &recent->segments) {
		struct cursor in = cursor_over(segment->frames.at, segment->frames.len);
		struct frame frame;
		for (uint64_t skipped = 0; frame_salvage(&in, &frame, &skipped);) {
			SCOPED_PARCEL struct parcel parcel = { 0 };
			Pb__Record record = PB__RECORD__INIT;
			record.body_case = PB__RECORD__BODY_CHUNK;
			record.chunk = parcel_unpack(&parcel, &pb__chunk__descriptor, frame.body);
			if (record.chunk)
				outbox_force(outbox, &record);
		}
		samples += segment->samples;
		buf_deinit(&segment->frames);
	}
	recent->segments.len = recent->bytes = 0;
	if (recent->squeezed)
		outbox_warn(outbox,
			    "the ring buffer reached its %zu kB, so it may hold less time than was "
			    "asked for; raise -data-limit, or -knob sampling-interval",
			    recent->limit_bytes / 1000);
	return samples;
}
