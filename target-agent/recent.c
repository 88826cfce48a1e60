#include "target-agent/recent.h"

#include "proto/message.h"
#include "sonde/clock.h"

#define ACTIVITY_NS (10 * NS_PER_MS) // of CPU time

void recent_init(struct recent *recent, uint64_t span_ns, size_t limit_bytes)
{
	*recent = (struct recent){ .span_ns = span_ns, .limit_bytes = limit_bytes };
	pthread_mutex_init(&recent->lock, NULL);
	VEC_PUSH(&recent->baselines, PB__BASELINE__INIT);
}

void recent_deinit(struct recent *recent)
{
	VEC_EACH(segment, &recent->segments)
		buf_deinit(&segment->frames);
	VEC_FREE(&recent->segments);
	VEC_FREE(&recent->baselines);
	pthread_mutex_destroy(&recent->lock);
}

static struct held_segment segment_remove(struct recent *recent, size_t place)
{
	struct held_segment *at = &recent->segments.at[place];
	struct held_segment segment = *at;
	memmove(at, at + 1, (--recent->segments.len - place) * sizeof(*at));
	recent->bytes -= segment.frames.len;
	return segment;
}

// Segments are in the order of their newest chunks, so the one that grows moves to the end.
static struct held_segment segment_take(struct recent *recent, const Pb__Chunk *chunk)
{
	for (size_t i = 0; i < recent->segments.len; i++) {
		struct held_segment *segment = &recent->segments.at[i];
		if (segment->lane == chunk->lane && segment->number == chunk->segment)
			return segment_remove(recent, i);
		segment->is_open &= segment->lane != chunk->lane;
	}
	return (struct held_segment){ chunk->lane, chunk->segment, true, .lead_ns = INT64_MIN };
}

static void prune(struct recent *recent, size_t limit_bytes)
{
	Pb__Baseline *first = recent->baselines.at;
	while (recent->baselines.len > 1 &&
	       (first[1].time_ns + recent->span_ns <= recent->active_ns ||
		first->time_ns < recent->squeezed_ns))
		memmove(first, first + 1, --recent->baselines.len * sizeof(*first));
	for (size_t i = 0; i < recent->segments.len;) {
		struct held_segment *segment = &recent->segments.at[i];
		bool wanted = segment->last_ns >= first->time_ns;
		if (wanted && recent->bytes <= limit_bytes)
			break;
		if (segment->is_open) {
			i++;
			continue;
		}
		if (wanted)
			recent->squeezed_ns = MAX(recent->squeezed_ns, segment->last_ns);
		free(segment_remove(recent, i).frames.at);
	}
}

void recent_add(struct recent *recent, const Pb__Chunk *chunk, uint64_t newest_ns)
{
	pthread_mutex_lock(&recent->lock);
	struct held_segment segment = segment_take(recent, chunk);
	frame_append(&segment.frames, &chunk->base);
	recent->bytes += segment.frames.len;
	segment.samples += chunk->samples;
	segment.last_ns = recent->active_ns = clock_now_ns();
	segment.lead_ns = MAX(segment.lead_ns, (int64_t)(newest_ns - segment.last_ns));
	VEC_PUSH(&recent->segments, segment);
	prune(recent, recent->limit_bytes);
	pthread_mutex_unlock(&recent->lock);
}

void recent_note_counters(struct recent *recent, const Pb__Counters *counters)
{
	Pb__Baseline baseline = PB__BASELINE__INIT;
	uint64_t cpu_ns = counters->task_clock_ns + counters->protected_ns;
	baseline.time_ns = counters->time_ns;
	baseline.task_clock_ns = counters->task_clock_ns;
	baseline.system_ns = counters->system_ns;
	baseline.protected_ns = counters->protected_ns;
	baseline.ring_lost = counters->ring_lost;
	pthread_mutex_lock(&recent->lock);
	if (cpu_ns >= recent->active_cpu_ns + ACTIVITY_NS) {
		recent->active_ns = MAX(recent->active_ns, counters->time_ns);
		recent->active_cpu_ns = cpu_ns;
	}
	// An idle stretch needs only its two ends.
	size_t count = recent->baselines.len;
	recent->baselines.len -=
		count > 1 && recent->baselines.at[count - 2].time_ns >= recent->active_ns;
	VEC_PUSH(&recent->baselines, baseline);
	prune(recent, recent->limit_bytes);
	pthread_mutex_unlock(&recent->lock);
}

uint64_t recent_release(struct recent *recent, struct outbox *outbox)
{
	uint64_t samples = 0;
	int64_t lead_ns = INT64_MIN;
	VEC_EACH(segment, &recent->segments)
		segment->is_open = false;
	prune(recent, SIZE_MAX);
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
		lead_ns = MAX(lead_ns, segment->lead_ns);
		buf_deinit(&segment->frames);
	}
	recent->segments.len = recent->bytes = 0;
	recent->baselines.at->sample_lead_ns = lead_ns;
	if (recent->squeezed_ns)
		outbox_warn(outbox,
			    "the ring buffer reached its %zu kB, so it may hold less time than was "
			    "asked for; raise -data-limit, or -knob sampling-interval",
			    recent->limit_bytes / 1000);
	return samples;
}

// What lies between the limit's cut and the next baseline is given up, unless that is most of it.
Pb__Baseline *recent_baseline(struct recent *recent)
{
	Pb__Baseline *first = recent->baselines.at;
	uint64_t cut_ns = recent->squeezed_ns;
	return !cut_ns || (first->time_ns >= cut_ns &&
			   2 * first->time_ns <= cut_ns + recent->active_ns)
		       ? first
		       : NULL;
}
