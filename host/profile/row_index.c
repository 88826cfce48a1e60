#include "host/profile/row_index.h"

#include "sonde/digest.h"

// Up to two groups are the key as they are, and more are hashed.
struct row_key row_key_of(const struct profile *profile, const struct query *query,
			  struct subject subject)
{
	uint64_t keys[GROUPING_COUNT];
	keys[0] = grouping_key(profile, query->groups.len ? query->groups.at[0] : GROUP_FUNCTION,
			       subject);
	keys[1] = 0;
	for (size_t i = 1; i < query->groups.len; i++)
		keys[i] = grouping_key(profile, query->groups.at[i], subject);
	if (query->groups.len <= 2)
		return (struct row_key){ keys[0], keys[1] };
	XXH128_hash_t hash = XXH3_128bits(keys, query->groups.len * sizeof(*keys));
	return (struct row_key){ hash.low64, hash.high64 };
}

struct row_key node_key_of(const struct profile *profile, const struct node *node)
{
	uint64_t function = node->grouping == GROUP_ADDRESS
				    ? grouping_key(profile, GROUP_FUNCTION, node->subject)
				    : 0;
	return (struct row_key){ function << 32 | node->grouping,
				 grouping_key(profile, node->grouping, node->subject) };
}

void row_index_init(struct row_index *index, const struct profile *profile,
		    const struct query *query, const struct nodes *rows, size_t count)
{
	*index = (struct row_index){ profile, query };
	for (size_t row = 0; row < MIN(count, rows->len); row++) {
		struct row_key key = row_key_of(profile, query, rows->at[row].subject);
		map_claim(&index->rows, key.first, key.second)->value = row + 1;
	}
}

void row_index_deinit(struct row_index *index)
{
	map_deinit(&index->rows);
}

size_t row_index_find(const struct row_index *index, struct subject subject)
{
	struct row_key key = row_key_of(index->profile, index->query, subject);
	return (size_t)map_get(&index->rows, key.first, key.second) - 1;
}
