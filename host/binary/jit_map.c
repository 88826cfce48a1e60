#include "host/binary/jit_map.h"

#include "sonde/map.h"

#define NAME_MAX_BYTES (16 * KIB)
#define CODE_MAX_BYTES (256 * MIB)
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
	uint32_t order = (uint32_t)map->entries.len;
	VEC_PUSH(&map->entries,
		 { start, start + bytes, time_ns, order, str_from(name, NAME_MAX_BYTES) });
	VEC_PUSH(&map->ranges, { start, start + bytes, 0, order });
	return true;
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
	ranges_sort(&map->ranges);
}

static bool record_read(struct jit_map *map, struct map *by_index, uint64_t kind, uint64_t time_ns,
			struct cursor in, bool big_endian)
{
	// pid, tid, and addresses that are not the new one
	cursor_take(&in, kind == RECORD_MOVE ? 24 : 16);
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
	ranges_sort(&map->ranges);
}

void jit_map_deinit(struct jit_map *map)
{
	VEC_EACH(entry, &map->entries)
		free(entry->name);
	VEC_FREE(&map->entries);
	VEC_FREE(&map->ranges);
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
	struct range_search search = ranges_around(&map->ranges, address);
	*varies = false;
	for (const struct owned_range *range; (range = range_search_next(&search));) {
		const struct jit_entry *entry = &map->entries.at[range->owner];
		*varies |= best && entry->time_ns;
		best = !best || is_better(entry, best, time_ns) ? entry : best;
	}
	return best;
}
