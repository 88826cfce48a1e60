#include "host/import/weights.h"

#include "proto/facts.h"

#define COUNTERS_MAX (1U << 22)
#define SLOWEST_CYCLE_NS 10 // so a sample of few cycles cannot stand for a long time

void weights_deinit(struct weights *weights)
{
	map_deinit(&weights->counts);
	map_deinit(&weights->cpu_times);
	map_deinit(&weights->cpu_threads);
}

// When the same thread had its last sample, if nothing else has been seen there since; else 0.
static uint64_t previous_ns(struct weights *weights, const struct recorded_sample *sample,
			    struct recorded_thread *thread)
{
	uint64_t last_ns = thread->timed_ns;
	thread->timed_ns = sample->time_ns;
	if (sample->cpu >= CPUS_MAX || !sample->time_ns)
		return last_ns;
	struct map_slot *time = map_claim(&weights->cpu_times, sample->cpu, 0);
	struct map_slot *owner = map_claim(&weights->cpu_threads, sample->cpu, 0);
	last_ns = owner->value == sample->tid + UINT64_C(1) ? time->value : 0;
	owner->value = sample->tid + UINT64_C(1);
	time->value = sample->time_ns;
	return last_ns;
}

// The kernel steers the period toward one sample in each interval, but starts with a period of one,
// and lags behind every change. The time since the last sample is right wherever the thread cannot
// have been away for long.
static uint64_t derived_ns(struct weights *weights, const struct recorded_sample *sample,
			   struct recorded_thread *thread)
{
	uint64_t interval_ns = recorded_event_interval_ns(sample->event);
	uint64_t last_ns = previous_ns(weights, sample, thread);
	uint64_t gap_ns = sample->time_ns - last_ns;
	uint64_t ns = last_ns && gap_ns <= 2 * interval_ns ? gap_ns : interval_ns;
	if (sample->period && sample->period < ns / SLOWEST_CYCLE_NS)
		ns = sample->period * SLOWEST_CYCLE_NS;
	return MAX(ns, 1);
}

static void count_add(struct weights *weights, struct recorded_events *events,
		      struct recorded_event *event, uint64_t count)
{
	if (event->time == EVENT_TIME_CLOCK) {
		weights->cpu_ns += count;
	} else if (count && weights->other_count < EXTRA_OTHERS_MAX) {
		weights->others[weights->other_count++] =
			(struct extra_count){ EXTRA_PLANNED + (uint32_t)(event - events->list.at),
					      count };
		event->has_hits = true;
	}
}

// A counter that tasks inherit starts anew in each.
static bool group_add(struct weights *weights, struct recorded_events *events,
		      struct recorded_sample *sample)
{
	uint64_t owner = sample->event->is_inherited ? sample->tid : 0;
	bool has_own = false;
	if (weights->counts.len >= COUNTERS_MAX)
		return false;
	for (uint64_t id, count; recorded_count_next(sample, &id, &count);) {
		struct recorded_event *event = recorded_events_find(events, id);
		if (!event || count == UINT64_MAX)
			continue;
		struct map_slot *slot = map_claim(&weights->counts, id, owner);
		uint64_t last = slot->value && slot->value - 1 <= count ? slot->value - 1 : 0;
		slot->value = count + 1;
		count_add(weights, events, event, count - last);
		has_own |= event == sample->event;
	}
	return has_own;
}

struct extra weights_of(struct weights *weights, struct recorded_events *events,
			struct recorded_sample *sample, struct recorded_thread *thread)
{
	struct recorded_event *event = sample->event;
	weights->cpu_ns = weights->other_count = 0;
	if (!group_add(weights, events, sample))
		count_add(weights, events, event,
			  sample->period		    ? sample->period
			  : event->time == EVENT_TIME_CLOCK ? recorded_event_interval_ns(event)
							    : 1);
	if (event->time == EVENT_TIME_DERIVED)
		weights->cpu_ns = derived_ns(weights, sample, thread);
	weights->total_ns += weights->cpu_ns;
	weights->idle_ns += sample->pid ? 0 : weights->cpu_ns;
	if (weights->cpu_ns || !weights->other_count)
		return (struct extra){ EXTRA_CPU_TIME, weights->cpu_ns,
				       .other_count = weights->other_count,
				       .others = weights->others };
	return (struct extra){ weights->others[0].event, weights->others[0].weight,
			       .other_count = weights->other_count - 1,
			       .others = weights->others + 1 };
}
