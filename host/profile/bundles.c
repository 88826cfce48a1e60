// An entry's first bundle is found by arithmetic alone: its place is its stack, or as little of its
// location as the groups look at, together with its thread while that makes few enough places. Only
// what differs from the first bundle of its place is hashed.
#include "host/profile/bundles.h"

#include "host/profile/bulk.h"
#include "host/profile/scan.h"

#define PLACES_WITH_THREADS_MAX (2U << 20)

struct gatherer {
	struct bundles *bundles;
	uint32_t *peers;	   // for each thread, a number that is equal within a group
	uint32_t *location_places; // NULL where the place is the stack
	uint32_t peer_count, peer_stride;
	uint32_t cpu_mask, object_mask;
	struct map further;
};

static void peers_number(struct gatherer *gatherer, const struct profile *profile,
			 const struct query *query)
{
	SCOPED(map_deinit) struct map numbers = { 0 };
	enum grouping finest = query_groups_by(query, GROUP_THREAD)    ? GROUP_THREAD
			       : query_groups_by(query, GROUP_PROCESS) ? GROUP_PROCESS
								       : GROUP_HOST;
	gatherer->peers = mem_zalloc(profile->table->n_thread_pid, sizeof(*gatherer->peers));
	for (uint32_t thread = 0; thread < profile->table->n_thread_pid; thread++) {
		uint64_t key = grouping_key(profile, finest, (struct subject){ .thread = thread });
		struct map_slot *slot = map_claim(&numbers, key, 0);
		if (!slot->value)
			slot->value = ++gatherer->peer_count;
		gatherer->peers[thread] = (uint32_t)slot->value - 1;
	}
}

// Gives how many places there are. A function's kind always matters, for the parts of CPU time.
static size_t locations_place(struct gatherer *gatherer, const Pb__Profile *in,
			      const struct query *query)
{
	bool by_location = query_groups_by(query, GROUP_SOURCE_FILE) ||
			   query_groups_by(query, GROUP_SOURCE_LINE) ||
			   query_groups_by(query, GROUP_ADDRESS);
	bool by_function = !query->groups.len || query_groups_by(query, GROUP_FUNCTION) ||
			   query_groups_by(query, GROUP_MODULE);
	uint32_t *places = gatherer->location_places =
		mem_zalloc(in->n_location_outer, sizeof(*places));
	uint32_t last = 0;
	for (uint32_t at = 0; at < in->n_location_outer; at++) {
		uint32_t function = in->location_function[at];
		places[at] = by_location   ? at
			     : by_function ? function
					   : in->function_kind[function];
		last = MAX(last, places[at]);
	}
	return (size_t)last + 1;
}

static inline void entry_add(struct gatherer *gatherer, const struct entry *entry, uint32_t place)
{
	struct subject subject = entry->subject;
	struct bundle *bundle = &gatherer->bundles->at[place];
	uint32_t peer = gatherer->peers[subject.thread];
	if (bundle->count &&
	    (gatherer->peers[bundle->subject.thread] != peer || bundle->metric != entry->metric ||
	     (bundle->subject.cpu ^ subject.cpu) & gatherer->cpu_mask ||
	     (bundle->subject.object ^ subject.object) & gatherer->object_mask)) {
		// CPU numbers and events are far fewer than 2^16 each.
		uint32_t circumstance = (subject.cpu & gatherer->cpu_mask) << 16 ^ entry->metric;
		struct map_slot *slot = map_claim(&gatherer->further, (uint64_t)place << 32 | peer,
						  (uint64_t)circumstance << 32 |
							  (subject.object & gatherer->object_mask));
		if (!slot->value)
			slot->value = VEC_PUSH(gatherer->bundles, { 0 });
		bundle = &gatherer->bundles->at[slot->value];
	}
	if (!bundle->count)
		*bundle = (struct bundle){ subject, entry->stack, entry->metric };
	bundle->weight += entry->weight;
	bundle->count++;
}

// In two passes, so that the misses in the cache overlap.
static void batch_add(struct gatherer *gatherer, const struct entry *batch, size_t len)
{
	uint32_t places[SCAN_BATCH];
	for (size_t i = 0; i < len; i++) {
		places[i] = gatherer->location_places
				    ? gatherer->location_places[batch[i].subject.location]
				    : batch[i].stack;
		places[i] += gatherer->peer_stride * gatherer->peers[batch[i].subject.thread];
		__builtin_prefetch(&gatherer->bundles->at[places[i]].metric);
	}
	for (size_t i = 0; i < len; i++)
		entry_add(gatherer, &batch[i], places[i]);
}

void bundles_gather(struct bundles *bundles, const struct profile *profile,
		    const struct query *query, bool by_stack)
{
	struct gatherer gatherer = {
		bundles,
		.cpu_mask = query_groups_by(query, GROUP_CPU) ? UINT32_MAX : 0,
		.object_mask = query_groups_by(query, GROUP_OBJECT) ? UINT32_MAX : 0,
	};
	peers_number(&gatherer, profile, query);
	size_t places = by_stack ? profile->table->n_stack_parent
				 : locations_place(&gatherer, profile->table, query);
	size_t entries = profile->table->n_sample_stack + profile->table->n_hit_stack;
	if (places * gatherer.peer_count <= MIN(PLACES_WITH_THREADS_MAX, entries)) {
		gatherer.peer_stride = (uint32_t)places;
		places *= MAX(gatherer.peer_count, 1);
	}
	VEC_RESERVE_BULK(bundles, 2 * places);
	bundles->len = places;
	SCOPED_SCAN struct scan scan;
	for (scan_init(&scan, profile, query); scan_refill(&scan);)
		batch_add(&gatherer, scan.batch, scan.len);
	size_t kept = 0;
	for (size_t i = 0; i < bundles->len; i++)
		if (bundles->at[i].count)
			bundles->at[kept++] = bundles->at[i];
	bundles->len = kept;
	free(gatherer.peers);
	free(gatherer.location_places);
	map_deinit(&gatherer.further);
}
