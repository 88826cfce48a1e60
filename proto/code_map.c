#include "proto/code_map.h"

// Whether the two give each address the same meaning.
static bool same_contents(const struct code_range *a, const struct code_range *b)
{
	return a->kind == b->kind && a->id == b->id && a->offset - a->start == b->offset - b->start;
}

bool code_map_insert(struct code_map *map, struct code_range range)
{
	// JIT runtimes change the protection of the same pages all the time.
	const struct code_range *around = code_map_find(map, range.start);
	if (around && range.end <= around->end && same_contents(around, &range))
		return false;

	// The ranges from `first` to before `last` overlap or touch the new one.
	size_t first = range.start ? VEC_COUNT_UP_TO(map, end, range.start - 1) : 0;
	size_t last = VEC_COUNT_UP_TO(map, start, range.end);
	struct code_range pieces[3];
	size_t count = 0;
	if (first < last && map->at[first].start < range.start) {
		struct code_range before = map->at[first];
		if (same_contents(&before, &range)) {
			range.start = before.start;
			range.offset = before.offset;
		} else {
			before.end = range.start;
			pieces[count++] = before;
		}
	}
	pieces[count++] = range;
	if (first < last && map->at[last - 1].end > range.end) {
		struct code_range after = map->at[last - 1];
		if (same_contents(&after, &range)) {
			pieces[count - 1].end = after.end;
		} else {
			after.offset += range.end - after.start;
			after.start = range.end;
			pieces[count++] = after;
		}
	}
	VEC_RESERVE(map, map->len + count);
	memmove(map->at + first + count, map->at + last, (map->len - last) * sizeof(*map->at));
	memcpy(map->at + first, pieces, count * sizeof(*map->at));
	map->len = map->len + count - (last - first);
	return true;
}
