#include "target-agent/data_maps.h"

#include "proto/code_map.h"
#include "sonde/clock.h"
#include "sonde/digest.h"
#include "target-agent/procfs.h"

#define REREAD_INTERVAL_NS (20 * NS_PER_MS)
#define NAMES_MAX 65536

struct data_space {
	struct code_map mappings;
	uint64_t reread_ns;
	uint64_t heap_start; // 0 until it is asked for
};

static void space_destroy(struct data_space *space)
{
	if (space)
		VEC_FREE(&space->mappings);
	free(space);
}

void data_maps_deinit(struct data_maps *maps)
{
	MAP_EACH(slot, &maps->processes)
		space_destroy(slot->pointer);
	map_deinit(&maps->processes);
	map_deinit_owning(&maps->names);
}

static struct data_space *space_of(struct data_maps *maps, uint32_t pid)
{
	struct map_slot *slot = map_claim(&maps->processes, pid, 0);
	if (!slot->pointer)
		slot->pointer = MEM_NEW(struct data_space);
	return slot->pointer;
}

// The kernel's record of a process's first brk() does not call it the heap.
static bool starts_heap(struct data_space *space, uint32_t pid, uint64_t address)
{
	if (!space->heap_start) {
		struct process_stat stat = { 0 };
		procfs_stat(pid, &stat);
		space->heap_start = MAX(stat.heap_start, 1);
	}
	return address == space->heap_start;
}

static void mapping_add(struct data_maps *maps, uint32_t pid, const struct mapping *mapping)
{
	struct data_space *space = space_of(maps, pid);
	const char *name = mapping->path;
	if (!*name || str_eq(name, "//anon"))
		name = starts_heap(space, pid, mapping->start) ? "[heap]" : "[anonymous]";
	uint64_t hash = XXH3_64bits(name, strlen(name));
	struct map_slot *slot = map_claim(&maps->names, hash, 0);
	if (!slot->pointer)
		slot->pointer = str_dup(name);
	// The table tells a mapping from an earlier one in its place by the id, not by the path.
	code_map_insert(&space->mappings,
			(struct code_range){ mapping->start, mapping->end, mapping->start,
					     .id = (uint32_t)hash, .path = slot->pointer });
}

// With too many names it starts afresh, and /proc gives back those that are in use.
void data_maps_add(struct data_maps *maps, uint32_t pid, const struct mapping *mapping)
{
	if (maps->names.len > NAMES_MAX)
		data_maps_deinit(maps);
	mapping_add(maps, pid, mapping);
}

void data_maps_label(struct data_maps *maps, const struct perf_sample *sample, struct extra *extra)
{
	struct data_space *space = space_of(maps, sample->pid);
	if (!code_map_find(&space->mappings, extra->address) &&
	    sample->raw.time_ns - space->reread_ns >= REREAD_INTERVAL_NS) {
		SCOPED_BUF struct buf listing = { 0 };
		struct mapping mapping;
		space->reread_ns = sample->raw.time_ns;
		procfs_read(sample->tid, "maps", &listing);
		// What the records said is of the sample's own time, and /proc is of a later one.
		for (char *text = buf_text(&listing); procfs_next_mapping(&text, &mapping);)
			if (!code_map_find(&space->mappings, mapping.start) ||
			    extra->address - mapping.start < mapping.end - mapping.start)
				mapping_add(maps, sample->pid, &mapping);
	}
	const struct code_range *range = code_map_find(&space->mappings, extra->address);
	const char *name = range ? range->path : "[unknown mapping]";
	size_t len = strlen(name);
	extra->label = cursor_over(name + len - MIN(len, EXTRA_LABEL_MAX_BYTES),
				   MIN(len, EXTRA_LABEL_MAX_BYTES));
}

void data_maps_follow(struct data_maps *maps, const struct task_event *event)
{
	if (event->change == TASK_MAP && event->range.path && maps->processes.len)
		data_maps_add(maps, event->pid,
			      &(struct mapping){ event->range.start, event->range.end,
						 .path = event->range.path });
	if (event->pid != event->tid || event->change == TASK_MAP || event->change == TASK_RENAME)
		return;
	space_destroy(map_get_pointer(&maps->processes, event->pid, 0));
	map_remove(&maps->processes, event->pid, 0);
	const struct data_space *parent = map_get_pointer(&maps->processes, event->parent_pid, 0);
	if (event->change != TASK_FORK || !parent)
		return;
	struct data_space *child = space_of(maps, event->pid);
	for (size_t i = 0; i < parent->mappings.len; i++)
		VEC_PUSH(&child->mappings, parent->mappings.at[i]);
}
