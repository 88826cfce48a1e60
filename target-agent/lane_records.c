// How a lane takes each kind of record from the rings of perf events.
#include "target-agent/lane.h"

static bool admits(struct lane *lane, const struct ring *ring, struct perf_sample *sample)
{
	sample->raw.cpu = ring->cpu;
	lane->newest_ns = sample->raw.time_ns;
	lane_apply_until(lane, sample->raw.time_ns);
	return family_admits(lane->context->sideband->family, sample->pid);
}

// A PMU goes on counting while its CPU idles.
static bool is_idle_task(const struct perf_sample *sample)
{
	return !sample->pid && !sample->raw.regs;
}

static bool tick_take(struct lane *lane, const struct ring *ring, struct cursor record)
{
	struct worker_context *context = lane->context;
	bool of_cycles = context->plan->sampler == SAMPLER(HW);
	struct perf_sample sample;
	if (!perf_sample_parse(record, context->plan, PERF_SAMPLE_PERIOD, &sample))
		return false;
	if (!admits(lane, ring, &sample) || (of_cycles && is_idle_task(&sample)))
		return true;
	struct thread *thread = tasks_thread(&lane->tasks, sample.pid, sample.tid);
	if (context->may_double &&
	    !thread_accepts_event(thread,
				  ring->cpu * TIMERS_MAX +
					  events_timer_of(context->events, sample.event_id),
				  sample.event_id))
		return true;
	struct extra weight = { of_cycles ? EXTRA_CYCLES : EXTRA_CPU_TIME, sample.period };
	if (of_cycles) {
		counter_add(&context->cycles, sample.period);
		counter_add(&context->cycle_samples, 1);
	} else if (context->events->timers > 1) {
		dither_note_sample(&context->slips[sample.period != context->events->periods_ns[0]],
				   &thread->rhythm, sample.raw.time_ns, sample.period);
	}
	if (of_cycles || sample.period != context->plan->period_ns)
		sample.raw.extra = &weight;
	lane_encode(lane, thread, &sample);
	return true;
}

static bool event_parse(const struct groups *groups, struct cursor record,
			struct perf_sample *sample, struct extra *extra)
{
	const struct member *member = groups_sampler(groups, perf_event_sample_id(record));
	if (!member ||
	    !perf_sample_parse(record, groups->events->plan, member->attr.sample_type, sample))
		return false;
	sample->stack_wanted = member->attr.sample_stack_user;
	*extra = (struct extra){ .event = member->event };
	if (member->event < EXTRA_PLANNED)
		return true;
	extra->weight = member->attr.freq ? sample->period : member->attr.sample_period;
	extra->address = member->data_access ? sample->address : 0;
	extra->source = sample->source;
	extra->latency = sample->latency;
	return true;
}

static bool event_take(struct lane *lane, const struct ring *ring, struct cursor record)
{
	struct perf_sample sample;
	struct perf_task_record task;
	struct extra extra;
	if (event_parse(lane->context->groups, record, &sample, &extra)) {
		if (!admits(lane, ring, &sample))
			return true;
		if (extra.event == EXTRA_SWITCH_STACK)
			sleepers_follow(&lane->sleepers, lane->context->plan, &sample, &extra);
		else if (extra.address)
			data_maps_label(&lane->data_maps, &sample, &extra);
		lane_encode_extra(lane, &sample, &extra);
		return true;
	}
	if (!perf_task_record_parse(record, &task) || task.change != TASK_MAP)
		return false;
	lane_apply_until(lane, task.time_ns);
	data_maps_add(&lane->data_maps, task.pid, &task.mapping);
	return true;
}

static bool switch_take(struct lane *lane, const struct ring *ring, struct cursor record)
{
	struct perf_sample sample;
	struct extra extra;
	if (!perf_switch_parse(record, &sample, &extra))
		return false;
	// The idle task, those of other namespaces and those at their very end have no ids.
	if (sample.tid && sample.tid != UINT32_MAX && admits(lane, ring, &sample)) {
		sleepers_follow(&lane->sleepers, lane->context->plan, &sample, &extra);
		lane_encode_extra(lane, &sample, &extra);
	}
	return true;
}

void lane_take(struct lane *lane, struct ring *ring)
{
	struct cursor record = ring_record(ring, &lane->record_scratch);
	if (!(ring->use == RING_PLAIN	 ? tick_take(lane, ring, record)
	      : ring->use == RING_EVENTS ? event_take(lane, ring, record)
					 : switch_take(lane, ring, record))) {
		counter_add(&lane->context->lost[ring->use], perf_lost_parse(record));
		counter_add(&lane->context->throttles, cursor_u32(&record) == PERF_RECORD_THROTTLE);
	}
	ring_advance(ring);
}
