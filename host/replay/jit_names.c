#include "host/replay/jit_names.h"

#include "proto/slice.h"

// A slice unpacks to far more than any real text would.
#define TEXT_MAX_BYTES (UINT64_C(4) << 30)

static struct jit_map *map_of(struct jit_names *names, uint32_t space)
{
	struct map_slot *slot = map_claim(&names->by_space, space, 0);
	if (!slot->pointer)
		slot->pointer = MEM_NEW(struct jit_map);
	return slot->pointer;
}

static void text_add(struct jit_map *map, Pb__FileKind kind, struct cursor text,
		     struct written written)
{
	if (kind == PB__FILE_KIND__FILE_JITDUMP)
		jit_map_read_jitdump(map, text, written);
	else
		jit_map_read_perf_map(map, text, written);
}

void jit_names_add_file(struct jit_names *names, const struct stream_file *file, const char *path)
{
	SCOPED(fs_unmap) struct mapped_file text = { 0 };
	err_destroy(fs_map(&text, path)); // it then reads as empty
	text_add(map_of(names, file->pid), file->kind, cursor_over(text.bytes, text.len),
		 (struct written){ 0 });
}

void jit_names_finish(struct jit_names *names, const struct stream *stream)
{
	SCOPED_BUF struct buf text = { 0 };
	uint64_t text_bytes = 0;
	uint32_t entries = 0;
	for (size_t i = 0; i < stream->jit_names.len && text_bytes < TEXT_MAX_BYTES; i++) {
		SCOPED_PARCEL struct parcel parcel = { 0 };
		const Pb__JitNames *piece =
			stream_record(&parcel, stream->jit_names.at[i])->jit_names;
		struct jit_map *map = map_of(names, piece->space);
		if (piece->parent_space) {
			map->parent = map_of(names, piece->parent_space);
			map->forked_ns = piece->forked_ns;
		}
		map->is_cut |= piece->is_cut;
		names->is_short |= piece->is_short;
		if (!piece->has_data)
			continue;
		map->unreadable += !slice_unpack(&text, piece->data);
		text_bytes += text.len;
		if (text.len)
			text_add(map, piece->kind, cursor_over(text.at, text.len),
				 (struct written){ piece->after_ns, piece->before_ns });
	}
	names->is_short |= text_bytes >= TEXT_MAX_BYTES;
	MAP_EACH(slot, &names->by_space) {
		struct jit_map *map = slot->pointer;
		jit_map_finish(map, &entries);
		names->unreadable += map->unreadable;
		names->is_cut |= map->is_cut;
	}
}

void jit_names_deinit(struct jit_names *names)
{
	MAP_EACH(slot, &names->by_space)
		jit_map_deinit(slot->pointer);
	map_deinit_owning(&names->by_space);
}

struct jit_map jit_names_of(const struct jit_names *names, uint32_t space)
{
	const struct jit_map *map = map_get_pointer(&names->by_space, space, 0);
	return map ? *map : (struct jit_map){ 0 };
}
