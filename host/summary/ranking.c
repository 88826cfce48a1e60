#include "host/summary/ranking.h"

struct rank *ranking_add(struct ranking *ranking, uint32_t key, uint32_t second_key, uint64_t ns,
			 uint32_t example)
{
	struct map_slot *slot = map_claim(&ranking->index, key, second_key);
	if (!slot->value)
		slot->value = 1 + VEC_PUSH(&ranking->ranks, { key, second_key });
	struct rank *rank = &ranking->ranks.at[slot->value - 1];
	rank->ns += ns;
	rank->count++;
	if (ns >= rank->longest_ns) {
		rank->longest_ns = ns;
		rank->example = example;
	}
	return rank;
}

static int rank_compare(const void *left, const void *right)
{
	const struct rank *a = left;
	const struct rank *b = right;
	if (a->ns != b->ns)
		return ORDER(b->ns, a->ns);
	return a->key != b->key ? ORDER(a->key, b->key) : ORDER(a->second_key, b->second_key);
}

size_t ranking_finish(struct ranking *ranking)
{
	VEC_SORT(&ranking->ranks, rank_compare);
	return MIN(ranking->ranks.len, RANKING_SHOWN);
}

void ranking_deinit(struct ranking *ranking)
{
	map_deinit(&ranking->index);
	VEC_FREE(&ranking->ranks);
}
