#include "target-agent/event_sample.h"

#include "proto/code_map.h"
#include "sonde/clock.h"
#include "sonde/digest.h"
#include "target-agent/procfs.h"

#define REREAD_INTERVAL_NS (20 * NS_PER_MS)

struct data_space {
	struct code_map mappings;
	uint64_t reread_ns;
};

static void readings_drop(struct event_reader *reader, uint32_t tid)
{
	struct map *readings = map_get_pointer(&reader->readings, tid, 0);
	if (readings)
		map_deinit(readings);
	free(readings);
	map_remove(&reader->readings, tid, 0);
}

static void space_destroy(struct data_space *space)
{
	if (space)
		VEC_FREE(&space->mappings);
	free(space);
}

void event_reader_deinit(struct event_reader *reader)
{
	MAP_EACH(slot, &reader->readings) {
		map_deinit(slot->pointer);
		free(slot->pointer);
	}
	MAP_EACH(slot, &reader->processes)
		space_destroy(slot->pointer);
	MAP_EACH(slot, &reader->names)
		free(slot->pointer);
	map_deinit(&reader->readings);
	map_deinit(&reader->processes);
	map_deinit(&reader->names);
}

// A group's reading is a value and an id for each member. The leader's growth is the weight.
static void growth_take(struct event_reader *reader, const struct origin *origin,
			const struct perf_sample *sample, struct extra *extra)
{
	struct map_slot *slot =
		map_claim(&reader->readings, origin->per_thread ? sample->tid : 0, 0);
	if (!slot->pointer)
		slot->pointer = MEM_NEW(struct map);
	struct map *readings = slot->pointer;
	for (size_t i = 0; i < MIN(sample->reading.len / 2, origin->part->members.len); i++) {
		uint64_t value = sample->reading.at[2 * i];
		slot = map_claim(readings, sample->reading.at[2 * i + 1], 0);
		uint64_t before = slot->value ? slot->value - 1 : 0;
		slot->value = value + 1;
		// Top-down's counts are estimates, and can step back.
		uint64_t growth = value - MIN(value, before);
		if (!i)
			extra->weight = growth;
		else if (growth)
			reader->others[extra->other_count++] =
				(struct extra_count){ origin->part->members.at[i].event, growth };
	}
	extra->others = reader->others;
}

bool event_reader_parse(struct event_reader *reader, const struct groups *groups,
			struct cursor record, struct perf_sample *sample, struct extra *extra)
{
	const struct origin *origin = groups_origin(groups, perf_event_sample_id(record));
	if (!origin)
		return false;
	const struct member *member = origin->member;
	if (!perf_sample_parse(record, groups->events->plan, member->attr.sample_type, sample))
		return false;
	sample->stack_wanted = member->attr.sample_stack_user;
	*extra = (struct extra){ .event = member->event };
	if (member->event < EXTRA_PLANNED)
		return true;
	extra->weight = member->attr.freq ? sample->period : member->attr.sample_period;
	extra->address = member->data_access ? sample->address : 0;
	extra->source = sample->source;
	extra->latency = sample->latency;
	if (sample->reading.len)
		growth_take(reader, origin, sample, extra);
	return true;
}

static struct data_space *space_of(struct event_reader *reader, uint32_t pid)
{
	struct map_slot *slot = map_claim(&reader->processes, pid, 0);
	if (!slot->pointer)
		slot->pointer = MEM_NEW(struct data_space);
	return slot->pointer;
}

void event_reader_map(struct event_reader *reader, uint32_t pid, const struct mapping *mapping)
{
	const char *name =
		!*mapping->path || str_eq(mapping->path, "//anon") ? "[anonymous]" : mapping->path;
	struct map_slot *slot = map_claim(&reader->names, XXH3_64bits(name, strlen(name)), 0);
	if (!slot->pointer)
		slot->pointer = str_dup(name);
	code_map_insert(&space_of(reader, pid)->mappings,
			(struct code_range){ mapping->start, mapping->end, .path = slot->pointer });
}

void event_reader_label(struct event_reader *reader, const struct perf_sample *sample,
			struct extra *extra)
{
	struct data_space *space = space_of(reader, sample->pid);
	if (!code_map_find(&space->mappings, extra->address) &&
	    sample->raw.time_ns - space->reread_ns >= REREAD_INTERVAL_NS) {
		SCOPED_BUF struct buf maps = { 0 };
		struct mapping mapping;
		space->reread_ns = sample->raw.time_ns;
		procfs_read(sample->tid, "maps", &maps);
		// What the records said is of the sample's own time, and /proc is of a later one.
		for (char *text = buf_text(&maps); procfs_next_mapping(&text, &mapping);)
			if (!code_map_find(&space->mappings, mapping.start) ||
			    extra->address - mapping.start < mapping.end - mapping.start)
				event_reader_map(reader, sample->pid, &mapping);
	}
	const struct code_range *range = code_map_find(&space->mappings, extra->address);
	const char *name = range ? range->path : "[unknown mapping]";
	size_t len = strlen(name);
	extra->label = cursor_over(name + len - MIN(len, EXTRA_LABEL_MAX_BYTES),
				   MIN(len, EXTRA_LABEL_MAX_BYTES));
}

void event_reader_follow(struct event_reader *reader, const struct task_event *event)
{
	if (event->change == TASK_EXIT)
		readings_drop(reader, event->tid);
	if (event->change == TASK_MAP && event->range.path && reader->processes.len)
		event_reader_map(reader, event->pid,
				 &(struct mapping){ event->range.start, event->range.end,
						    .path = event->range.path });
	if (event->pid != event->tid || event->change == TASK_MAP || event->change == TASK_RENAME)
		return;
	space_destroy(map_get_pointer(&reader->processes, event->pid, 0));
	map_remove(&reader->processes, event->pid, 0);
	const struct data_space *parent = map_get_pointer(&reader->processes, event->parent_pid, 0);
	if (event->change != TASK_FORK || !parent)
		return;
	struct data_space *child = space_of(reader, event->pid);
	for (size_t i = 0; i < parent->mappings.len; i++)
		VEC_PUSH(&child->mappings, parent->mappings.at[i]);
}
