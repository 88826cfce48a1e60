#include "host/binary/jit_map.h"

#include "sonde/map.h"

#define NAME_MAX_BYTES (16 * KIB)
#define CODE_MAX_BYTES (256 * MIB)
#define OVERLAPS_MAX 4096
#define DUMP_MAGIC 0x4a695444
#define DUMP_OWN_CLOCK 1

enum {
	RECORD_LOAD,
	RECORD_MOVE
};

static bool entry_add(struct jit_map *map, uint64_t start, uint64_t bytes, uint64_t time_ns,
		      const char *name)
{
	if (!name || !*name || bytes > CODE_MAX_BYTES || start + bytes < start)
		return false;
	VEC_PUSH(&map->entries, { start, start + bytes, time_ns, 0, (uint32_t)map->entries.len,
				  str_from(name, NAME_MAX_BYTES) });
	return true;
}

static int entry_compare(const void *a, const void *b)
{
	return ORDER(((const struct jit_entry *)a)->start, ((const struct jit_entry *)b)->start);
}

static void entries_sort(struct jit_map *map)
{
	uint64_t reach = 0;
	VEC_SORT(&map->entries, entry_compare);
	VEC_EACH(entry, &map->entries)
		entry->reach = reach = MAX(reach, entry->end);
}

void jit_map_read_perf_map(struct jit_map *map, struct cursor text)
{
	while (text.left) {
		const uint8_t *end = memchr(text.at, '\n', text.left);
		struct cursor bytes =
			cursor_take(&text, end ? (size_t)(end - text.at) + 1 : text.left);
		SCOPED_FREE char *line = str_from(bytes.at, MIN(bytes.left, 2 * NAME_MAX_BYTES));
		char *size;
		char *name;
		line[strcspn(line, "\r\n")] = 0;
		uint64_t start = strtoull(line, &size, 16);
		uint64_t len = strtoull(size, &name, 16);
		if (!(name > size && *name == ' ' &&
		      entry_add(map, start, len, 0, name + strspn(name, " "))))
			map->unreadable += end && bytes.left > 2;
	}
	entries_sort(map);
}

static bool record_read(struct jit_map *map, struct map *by_index, uint64_t kind, uint64_t time_ns,
			struct cursor in, bool big_endian)
{
	cursor_take(&in, kind == RECORD_MOVE
				 ? 24
				 : 16); // pid, tid, and addresses that are not the new one
	uint64_t start = cursor_uint(&in, 8, big_endian);
	uint64_t bytes = cursor_uint(&in, 8, big_endian);
	uint64_t index = cursor_uint(&in, 8, big_endian);
	const char *name =
		kind == RECORD_MOVE ? map_get_pointer(by_index, index, 0) : cursor_string(&in);
	if (in.failed || !entry_add(map, start, bytes, time_ns, name))
		return !in.failed && name && !*name;
	map_claim(by_index, index, 0)->pointer = VEC_LAST(&map->entries).name;
	return true;
}

void jit_map_read_jitdump(struct jit_map *map, struct cursor dump)
{
	SCOPED(map_deinit) struct map by_index = { 0 };
	struct cursor header = dump;
	uint64_t magic = cursor_uint(&header, 4, false);
	bool big_endian = magic != DUMP_MAGIC;
	cursor_take(&header, 4);
	cursor_take(&dump, cursor_uint(&header, 4, big_endian));
	cursor_take(&header, 20);
	bool has_our_clock = !(cursor_uint(&header, 8, big_endian) & DUMP_OWN_CLOCK);
	if (header.failed || (big_endian && magic != __builtin_bswap32(DUMP_MAGIC))) {
		map->unreadable++;
		return;
	}
	while (dump.left) {
		uint64_t kind = cursor_uint(&dump, 4, big_endian);
		uint64_t bytes = cursor_uint(&dump, 4, big_endian);
		uint64_t time_ns = cursor_uint(&dump, 8, big_endian);
		map->unreadable += bytes < 16 && !dump.failed;
		struct cursor body = cursor_take(&dump, bytes - 16);
		if (!body.failed && kind <= RECORD_MOVE &&
		    !record_read(map, &by_index, kind, has_our_clock ? time_ns : 0, body,
				 big_endian))
			map->unreadable++;
	}
	entries_sort(map);
}

void jit_map_deinit(struct jit_map *map)
{
	VEC_EACH(entry, &map->entries)
		free(entry->name);
	VEC_FREE(&map->entries);
}

// The newest that was there by then; failing that, the first, which may be announced after it runs.
static bool is_better(const struct jit_entry *entry, const struct jit_entry *best, uint64_t time_ns)
{
	bool was_there = entry->time_ns <= time_ns;
	if (was_there != (best->time_ns <= time_ns))
		return was_there;
	return was_there == (entry->order > best->order);
}

const struct jit_entry *jit_map_find(const struct jit_map *map, uint64_t address, uint64_t time_ns,
				     bool *varies)
{
	const struct jit_entry *best = NULL;
	size_t at = VEC_COUNT_UP_TO(&map->entries, start, address);
	*varies = false;
	for (size_t steps = 0; at-- && map->entries.at[at].reach > address && steps < OVERLAPS_MAX;
	     steps++) {
		const struct jit_entry *entry = &map->entries.at[at];
		if (address >= entry->end)
			continue;
		*varies |= best && entry->time_ns;
		best = !best || is_better(entry, best, time_ns) ? entry : best;
	}
	return best;
}
