#include "host/profile/row_index.h"

#include "sonde/digest.h"

// Up to two groups are the key as they are, and more are hashed.
static XXH128_hash_t key_of(const struct row_index *index, struct subject subject)
{
	const struct query *query = index->query;
	uint64_t keys[GROUPING_COUNT];
	keys[0] = grouping_key(index->profile,
			       query->groups.len ? query->groups.at[0] : GROUP_FUNCTION, subject);
	keys[1] = 0;
	for (size_t i = 1; i < query->groups.len; i++)
		keys[i] = grouping_key(index->profile, query->groups.at[i], subject);
	return query->groups.len > 2 ? XXH3_128bits(keys, query->groups.len * sizeof(*keys))
				     : (XXH128_hash_t){ keys[0], keys[1] };
}

void row_index_init(struct row_index *index, const struct profile *profile,
		    const struct query *query, const struct nodes *rows, size_t count)
{
	*index = (struct row_index){ profile, query };
	for (size_t row = 0; row < MIN(count, rows->len); row++) {
		XXH128_hash_t key = key_of(index, rows->at[row].subject);
		map_claim(&index->rows, key.low64, key.high64)->value = row + 1;
	}
}

void row_index_deinit(struct row_index *index)
{
	map_deinit(&index->rows);
}

size_t row_index_find(const struct row_index *index, struct subject subject)
{
	XXH128_hash_t key = key_of(index, subject);
	return (size_t)map_get(&index->rows, key.low64, key.high64) - 1;
}
