#include "host/export/paths.h"

#include "host/profile/row_index.h"
#include "sonde/digest.h"

static uint32_t name_number(struct paths *paths, const char *name)
{
	XXH128_hash_t hash = XXH3_128bits(name, strlen(name));
	struct map_slot *slot = map_claim(&paths->name_index, hash.high64, hash.low64);
	if (!slot->value)
		slot->value = 1 + VEC_PUSH(&paths->names, str_dup(name));
	return (uint32_t)slot->value - 1;
}

uint32_t *paths_add(struct paths *paths, const struct profile *profile, const struct nodes *tree,
		    node_namer *namer, const void *context)
{
	uint32_t *path_of = mem_zalloc(tree->len, sizeof(*path_of));
	SCOPED(map_deinit) struct map named = { 0 };
	if (!paths->list.len)
		VEC_PUSH(&paths->list, { 0, name_number(paths, "Total") });
	for (size_t i = 1; i < tree->len; i++) {
		const struct node *node = &tree->at[i];
		struct row_key key = node_key_of(profile, node);
		struct map_slot *name = map_claim(&named, key.first, key.second);
		if (!name->value) {
			SCOPED_BUF struct buf text = { 0 };
			namer(context, node, &text);
			name->value = 1 + name_number(paths, buf_text(&text));
		}
		struct path path = { path_of[node->parent], (uint32_t)name->value - 1 };
		struct map_slot *slot = map_claim(&paths->path_index, path.parent, path.name);
		if (!slot->value)
			slot->value = VEC_PUSH(&paths->list, path);
		path_of[i] = (uint32_t)slot->value;
	}
	return path_of;
}

void paths_deinit(struct paths *paths)
{
	VEC_FREE(&paths->list);
	str_vec_deinit(&paths->names);
	map_deinit(&paths->name_index);
	map_deinit(&paths->path_index);
}
