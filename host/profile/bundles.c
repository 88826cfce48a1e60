// An entry's first bundle is found by arithmetic alone: its place is its stack, or as little of its
// location as the groups look at, together with its thread while that makes few enough places. Only
// what differs from the first bundle of its place is hashed, and every computing task.
#include "host/profile/bundles.h"

#include "host/profile/bulk.h"
#include "host/profile/scan.h"
#include "sonde/digest.h"

#define PLACES_WITH_THREADS_MAX (2U << 20)

struct gatherer {
	struct bundles *bundles;
	const Pb__Profile *table;
	uint32_t *peers;	   // for each thread, a number that is equal within a group
	uint32_t *location_places; // NULL where the place is the stack
	uint32_t peer_count, peer_stride;
	uint32_t cpu_mask, object_mask;
	bool by_task;
	struct map further;
};

static void peers_number(struct gatherer *gatherer, const struct profile *profile,
			 const struct query *query)
{
	SCOPED(map_deinit) struct map numbers = { 0 };
	bool by_host = query_groups_by(query, GROUP_HOST) || query_groups_by(query, GROUP_CPU);
	bool by_rank = query_groups_by(query, GROUP_RANK);
	enum grouping finest = query_groups_by(query, GROUP_THREAD)    ? GROUP_THREAD
			       : query_groups_by(query, GROUP_PROCESS) ? GROUP_PROCESS
			       : query_groups_by(query, GROUP_PROGRAM) ? GROUP_PROGRAM
								       : GROUPING_COUNT;
	gatherer->peers = mem_zalloc(profile->table->n_thread_pid, sizeof(*gatherer->peers));
	for (uint32_t thread = 0; thread < profile->table->n_thread_pid; thread++) {
		struct subject subject = { .thread = thread };
		uint64_t host = by_host ? grouping_key(profile, GROUP_HOST, subject) : 0;
		uint64_t rank = by_rank ? grouping_key(profile, GROUP_RANK, subject) : 0;
		struct map_slot *slot = map_claim(&numbers, grouping_key(profile, finest, subject),
						  host << 32 | rank);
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

// What the query can see of an entry besides its place and its peer.
static uint64_t circumstance_of(const struct gatherer *gatherer, const struct entry *entry)
{
	const Pb__Profile *in = gatherer->table;
	struct subject subject = entry->subject;
	uint32_t parts[] = { entry->metric,
			     subject.cpu & gatherer->cpu_mask,
			     subject.object & gatherer->object_mask,
			     subject.call,
			     0,
			     0,
			     0 };
	if (subject.task && gatherer->by_task) {
		parts[4] = in->task_name[subject.task - 1];
		parts[5] = in->task_device[subject.task - 1];
		parts[6] = in->task_queue[subject.task - 1];
	}
	return XXH3_64bits(parts, sizeof(parts));
}

static inline void entry_add(struct gatherer *gatherer, const struct entry *entry, uint32_t place)
{
	struct subject subject = entry->subject;
	struct bundle *bundle = &gatherer->bundles->at[place];
	uint32_t peer = gatherer->peers[subject.thread];
	if (subject.task ||
	    (bundle->count &&
	     (gatherer->peers[bundle->subject.thread] != peer || bundle->metric != entry->metric ||
	      bundle->subject.call != subject.call ||
	      (bundle->subject.cpu ^ subject.cpu) & gatherer->cpu_mask ||
	      (bundle->subject.object ^ subject.object) & gatherer->object_mask))) {
		struct map_slot *slot = map_claim(&gatherer->further, (uint64_t)place << 32 | peer,
						  circumstance_of(gatherer, entry));
		if (!slot->value)
			slot->value = VEC_PUSH(gatherer->bundles, { 0 });
		bundle = &gatherer->bundles->at[slot->value];
	}
	if (!bundle->count)
		*bundle = (struct bundle){ subject, entry->stack, entry->metric };
	bundle->weight += entry->weight;
	bundle->count++;
	if (entry->is_estimated) {
		bundle->estimated_weight += entry->weight;
		bundle->estimated_count++;
	}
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
		profile->table,
		.by_task = query_is_of_tasks(query) || query->tasks_as_leaves,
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
