#include "host/binary/jit_map.h"

#include "proto/jitdump.h"
#include "sonde/clock.h"

#define CODE_MAX_BYTES (256 * MIB)
#define DUMP_OWN_CLOCK 1
// A name that is written within this time of a sample may be of the code that ran.
#define PROMPT_NS (50 * NS_PER_MS)
#define ANCESTORS_MAX 16

static const struct jit_entry several = { .name = (char *)"[reused address, named too late]" };

static bool entry_add(struct jit_table *table, uint64_t start, uint64_t bytes,
		      struct written written, const char *name)
{
	if (!name || !*name || bytes > CODE_MAX_BYTES || start + bytes < start)
		return false;
	uint64_t time_ns = written.after_ns ? written.after_ns / 2 + written.before_ns / 2 : 0;
	uint32_t order = (uint32_t)table->entries.len;
	VEC_PUSH(&table->entries, { start, start + bytes, time_ns, written.after_ns, order,
				    str_from(name, JIT_NAME_MAX_BYTES) });
	table->last_ns = MAX(table->last_ns, time_ns);
	return true;
}

void jit_map_read_perf_map(struct jit_map *map, struct cursor text, struct written written)
{
	while (text.left) {
		const uint8_t *end = memchr(text.at, '\n', text.left);
		struct cursor bytes =
			cursor_take(&text, end ? (size_t)(end - text.at) + 1 : text.left);
		SCOPED_FREE char *line =
			str_from(bytes.at, MIN(bytes.left, 2 * JIT_NAME_MAX_BYTES));
		char *size;
		char *name;
		line[strcspn(line, "\r\n")] = 0;
		uint64_t start = strtoull(line, &size, 16);
		uint64_t len = strtoull(size, &name, 16);
		if (!(name > size && *name == ' ' &&
		      entry_add(&map->lines, start, len, written, name + strspn(name, " "))))
			map->unreadable += end && bytes.left > 2;
	}
}

static bool record_read(struct jit_map *map, uint64_t kind, struct written written,
			struct cursor in, bool big_endian)
{
	// pid, tid, and addresses that are not the new one
	cursor_take(&in, kind == JITDUMP_MOVE ? 24 : 16);
	uint64_t start = cursor_uint(&in, 8, big_endian);
	uint64_t bytes = cursor_uint(&in, 8, big_endian);
	uint64_t index = cursor_uint(&in, 8, big_endian);
	const char *name = kind == JITDUMP_MOVE ? map_get_pointer(&map->by_index, index, 0)
						: cursor_string(&in);
	if (in.failed || !entry_add(&map->dump, start, bytes, written, name))
		return !in.failed && name && !*name;
	map_claim(&map->by_index, index, 0)->pointer = VEC_LAST(&map->dump.entries).name;
	return true;
}

void jit_map_read_jitdump(struct jit_map *map, struct cursor dump, struct written written)
{
	struct cursor header = dump;
	uint64_t magic = cursor_uint(&header, 4, false);
	bool big_endian = magic != JITDUMP_MAGIC;
	cursor_take(&header, 4);
	cursor_take(&dump, cursor_uint(&header, 4, big_endian));
	cursor_take(&header, 20);
	bool has_our_clock = !(cursor_uint(&header, 8, big_endian) & DUMP_OWN_CLOCK);
	if (header.failed || (big_endian && magic != __builtin_bswap32(JITDUMP_MAGIC))) {
		map->unreadable++;
		return;
	}
	while (dump.left) {
		uint64_t kind = cursor_uint(&dump, 4, big_endian);
		uint64_t bytes = cursor_uint(&dump, 4, big_endian);
		uint64_t time_ns = cursor_uint(&dump, 8, big_endian);
		struct cursor body = cursor_take(&dump, bytes - JITDUMP_RECORD_HEAD_BYTES);
		map->is_cut |= body.failed;
		// A record cannot be younger than its reading, whatever clock the runtime claims.
		bool has_time =
			has_our_clock && (!written.before_ns || time_ns <= written.before_ns);
		if (!body.failed && kind <= JITDUMP_MOVE &&
		    !record_read(map, kind,
				 has_time ? (struct written){ time_ns, time_ns } : written, body,
				 big_endian))
			map->unreadable++;
	}
}

static int time_compare(const struct jit_entry *a, const struct jit_entry *b)
{
	return a->time_ns != b->time_ns ? ORDER(a->time_ns, b->time_ns) : ORDER(a->order, b->order);
}

static int entry_compare(const void *left, const void *right)
{
	const struct jit_entry *a = left;
	const struct jit_entry *b = right;
	if (a->start != b->start)
		return ORDER(a->start, b->start);
	return a->end != b->end ? ORDER(a->end, b->end) : time_compare(a, b);
}

static void table_finish(struct jit_table *table, uint32_t *entries)
{
	VEC_SORT(&table->entries, entry_compare);
	for (uint32_t i = 0; i < table->entries.len; i++) {
		struct jit_entry *entry = &table->entries.at[i];
		entry->order += *entries + 1; // 0 is that of `several`
		if (i && entry->start == entry[-1].start && entry->end == entry[-1].end)
			continue;
		VEC_PUSH(&table->extents,
			 { entry->start, entry->end, 0, (uint32_t)table->firsts.len });
		VEC_PUSH(&table->firsts, i);
	}
	VEC_PUSH(&table->firsts, (uint32_t)table->entries.len);
	*entries += (uint32_t)table->entries.len;
	ranges_sort(&table->extents);
}

void jit_map_finish(struct jit_map *map, uint32_t *entries)
{
	table_finish(&map->dump, entries);
	table_finish(&map->lines, entries);
	map_deinit(&map->by_index);
}

static void table_deinit(struct jit_table *table)
{
	VEC_EACH(entry, &table->entries)
		free(entry->name);
	VEC_FREE(&table->entries);
	VEC_FREE(&table->extents);
	VEC_FREE(&table->firsts);
}

void jit_map_deinit(struct jit_map *map)
{
	table_deinit(&map->dump);
	table_deinit(&map->lines);
	map_deinit(&map->by_index);
}

// The entries for an address around a time.
struct around {
	const struct jit_entry *past;	 // the newest that was there
	const struct jit_entry *next[2]; // the first two that were not
};

static void next_add(struct around *around, const struct jit_entry *entry)
{
	if (!around->next[0] || time_compare(entry, around->next[0]) < 0) {
		around->next[1] = around->next[0];
		around->next[0] = entry;
	} else if (!around->next[1] || time_compare(entry, around->next[1]) < 0) {
		around->next[1] = entry;
	}
}

static struct around table_search(const struct jit_table *table, uint64_t address, uint64_t time_ns,
				  size_t *candidates)
{
	struct around around = { 0 };
	struct range_search search = ranges_around(&table->extents, address);
	for (const struct owned_range *extent; (extent = range_search_next(&search));) {
		const uint32_t *first = &table->firsts.at[extent->owner];
		const struct {
			const struct jit_entry *at;
			size_t len;
		} entries = { table->entries.at + first[0], first[1] - first[0] };
		size_t past = VEC_COUNT_UP_TO(&entries, time_ns, time_ns);
		if (past && (!around.past || time_compare(&entries.at[past - 1], around.past) > 0))
			around.past = &entries.at[past - 1];
		for (size_t i = past; i < MIN(past + 2, entries.len); i++)
			next_add(&around, &entries.at[i]);
		*candidates += entries.len;
	}
	return around;
}

// Code may be named after it has run. Of two names that came together, either may be its.
static const struct jit_entry *late_name(const struct around *around)
{
	const struct jit_entry *first = around->next[0];
	const struct jit_entry *second = around->next[1];
	bool is_in_doubt =
		second && second->time_ns == first->time_ns && !str_eq(first->name, second->name);
	return is_in_doubt ? &several : first;
}

// The dump's times are exact, so it is preferred for as long as it goes on.
static const struct jit_entry *own_find(const struct jit_map *map, uint64_t address,
					uint64_t time_ns, const struct jit_entry **late,
					size_t *candidates)
{
	struct around dump = table_search(&map->dump, address, time_ns, candidates);
	struct around lines = table_search(&map->lines, address, time_ns, candidates);
	if (!*late)
		*late = late_name(dump.next[0] ? &dump : &lines);
	bool has_stopped = lines.past && lines.past->earliest_ns > map->dump.last_ns + PROMPT_NS;
	return dump.past && !has_stopped ? dump.past : lines.past;
}

const struct jit_entry *jit_map_find(const struct jit_map *map, uint64_t address, uint64_t time_ns,
				     bool *varies)
{
	const struct jit_entry *found = NULL;
	const struct jit_entry *late = NULL;
	size_t candidates = 0;
	for (size_t depth = 0; map && depth <= ANCESTORS_MAX; depth++, map = map->parent) {
		const struct jit_entry *own = own_find(map, address, time_ns, &late, &candidates);
		found = found ? found : own;
		// The parent's last names before the fork may have been seen just after it.
		time_ns = MIN(time_ns, map->forked_ns + PROMPT_NS / 4);
	}
	*varies = candidates > 1;
	return found ? found : late;
}
