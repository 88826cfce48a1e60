#include "host/summary/activity.h"

#include "host/summary/event_counts.h"
#include "sonde/digest.h"

struct activity_track *activity_track(struct activity *activity, struct activity_key key)
{
	uint64_t place = (uint64_t)key.pid << 32 | key.gpu << 16 | key.source << 8 | key.gauge;
	uint64_t name = XXH3_64bits(key.engine, strlen(key.engine));
	uint64_t known = map_get(&activity->index, place, name);
	if (known)
		return &activity->tracks.at[known - 1];
	// A process leaves room for the devices.
	if (activity->tracks.len >= ACTIVITY_TRACKS_MAX / (key.pid ? 2 : 1))
		return NULL;
	key.engine = str_dup(key.engine);
	map_claim(&activity->index, place, name)->value =
		1 + VEC_PUSH(&activity->tracks, { key, .capacity = 1 });
	return &VEC_LAST(&activity->tracks);
}

// A group's first event is the busy time, of a whole that is its second event or else the time.
static uint64_t whole_of(const struct event_counts *counts, size_t first)
{
	const struct event_count *busy = &counts->at[first];
	return first + 1 < counts->len && busy[1].group == busy->group ? busy[1].raw
								       : busy->enabled_ns;
}

static struct activity_track *engine_track(struct activity *activity, const struct machine *machine,
					   const struct event_count *busy)
{
	SCOPED_FREE char *name = pb_to_text(busy->group->pmu);
	SCOPED_FREE char *engine = str_from(busy->name, strlen(busy->name) - strlen("-busy"));
	for (size_t i = 0; i < activity->gpus.len; i++) {
		const struct pmu *pmu = gpu_pmu(&activity->gpus.at[i], machine);
		if (pmu && str_eq(pmu->name, name))
			return activity_track(
				activity,
				(struct activity_key){ i, SOURCE_PMU, GAUGE_BUSY, 0, engine });
	}
	return NULL;
}

static void engines_extend(struct activity *activity, const struct machine *machine,
			   const struct event_counts *before, const struct event_counts *now,
			   struct span span)
{
	for (size_t i = 0; i < now->len; i++) {
		const struct event_count *busy = &now->at[i];
		if (!str_ends(busy->name, "-busy"))
			continue;
		if (!busy->opened && !activity->pmu_problem)
			activity->pmu_problem = str_dup(busy->problem);
		if (!busy->opened || whole_of(now, i) <= whole_of(before, i))
			continue;
		struct activity_track *track = engine_track(activity, machine, busy);
		span.value = MIN((double)(busy->raw - MIN(busy->raw, before->at[i].raw)) /
					 (double)(whole_of(now, i) - whole_of(before, i)),
				 1);
		if (track)
			spans_add(&track->spans, span);
	}
}

void activity_read_pmus(struct activity *activity, const struct stream *stream)
{
	SCOPED(machine_deinit) struct machine machine;
	SCOPED(event_counts_deinit) struct event_counts before;
	struct span span = { 0 };
	machine_init(&machine, stream_facts(stream));
	event_counts_init(&before, stream->begin->plan, NULL);
	for (size_t i = 0; i < stream->all_counts.len; i++) {
		SCOPED_PARCEL struct parcel parcel = { 0 };
		const Pb__Counts *record = stream_record(&parcel, stream->all_counts.at[i])->counts;
		struct event_counts now;
		event_counts_init(&now, stream->begin->plan, record);
		span = (struct span){ span.to_ns, stream_since_start_ns(stream, record->time_ns) };
		engines_extend(activity, &machine, &before, &now, span);
		event_counts_deinit(&before);
		before = now;
	}
}

void activity_init(struct activity *activity, const struct stream *stream)
{
	*activity = (struct activity){ 0 };
	gpus_init(&activity->gpus, stream_facts(stream));
	if (!stream->begin || !stream->begin->plan->watch)
		return;
	activity_read_clients(activity, stream);
	activity_read_gauges(activity, stream);
	activity_read_pmus(activity, stream);
}

void activity_deinit(struct activity *activity)
{
	for (size_t i = 0; i < activity->tracks.len; i++) {
		free((char *)activity->tracks.at[i].key.engine);
		free(activity->tracks.at[i].process);
		spans_deinit(&activity->tracks.at[i].spans);
		spans_deinit(&activity->tracks.at[i].shared);
		spans_deinit(&activity->tracks.at[i].repeated);
	}
	VEC_FREE(&activity->tracks);
	map_deinit(&activity->index);
	gpus_deinit(&activity->gpus);
	free(activity->pmu_problem);
	free(activity->tool.complaint);
}
