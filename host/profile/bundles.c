#include "host/profile/bundles.h"

#include "host/profile/scan.h"

// For each thread, the first that the query's groups do not tell from it.
static uint32_t *thread_peers(const struct profile *profile, const struct query *query)
{
	size_t count = profile->table->n_thread_pid;
	uint32_t *peers = mem_zalloc(count, sizeof(*peers));
	SCOPED(map_deinit) struct map first = { 0 };
	enum grouping finest = query_groups_by(query, GROUP_THREAD)    ? GROUP_THREAD
			       : query_groups_by(query, GROUP_PROCESS) ? GROUP_PROCESS
								       : GROUP_HOST;
	for (uint32_t thread = 0; thread < count; thread++) {
		struct map_slot *slot = map_claim(
			&first, grouping_key(profile, finest, (struct subject){ .thread = thread }),
			0);
		if (!slot->value)
			slot->value = 1 + thread;
		peers[thread] = (uint32_t)slot->value - 1;
	}
	return peers;
}

// The first bundle of each place, a stack or a location, lies at that place's index. Most queries
// need no other, and so hash nothing.
void bundles_gather(struct bundles *bundles, const struct profile *profile,
		    const struct query *query, bool by_stack)
{
	size_t places =
		by_stack ? profile->table->n_stack_parent : profile->table->n_location_outer;
	SCOPED_FREE uint32_t *peers = thread_peers(profile, query);
	uint32_t cpu_mask = query_groups_by(query, GROUP_CPU) ? UINT32_MAX : 0;
	uint32_t object_mask = query_groups_by(query, GROUP_OBJECT) ? UINT32_MAX : 0;
	SCOPED(map_deinit) struct map further = { 0 };
	SCOPED_SCAN struct scan scan;
	scan_init(&scan, profile, query);
	*bundles = (struct bundles){ mem_zalloc(places, sizeof(struct bundle)), places, places };
	for (const struct entry *entry; (entry = scan_next(&scan));) {
		struct subject subject = entry->subject;
		uint32_t place = by_stack ? entry->stack : subject.location;
		struct bundle *bundle = &bundles->at[place];
		if (bundle->count && (peers[bundle->subject.thread] != peers[subject.thread] ||
				      bundle->metric != entry->metric ||
				      (bundle->subject.cpu ^ subject.cpu) & cpu_mask ||
				      (bundle->subject.object ^ subject.object) & object_mask)) {
			// CPU numbers and events are far fewer than 2^16 each.
			uint32_t circumstance = (subject.cpu & cpu_mask) << 16 ^ entry->metric;
			struct map_slot *slot = map_claim(
				&further, (uint64_t)place << 32 | peers[subject.thread],
				(uint64_t)circumstance << 32 | (subject.object & object_mask));
			if (!slot->value)
				slot->value = VEC_PUSH(bundles, { 0 });
			bundle = &bundles->at[slot->value];
		}
		if (!bundle->count)
			*bundle = (struct bundle){ subject, entry->stack, entry->metric };
		bundle->weight += entry->weight;
		bundle->count++;
	}
	size_t kept = 0;
	for (size_t i = 0; i < bundles->len; i++)
		if (bundles->at[i].count)
			bundles->at[kept++] = bundles->at[i];
	bundles->len = kept;
}
