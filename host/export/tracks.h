// A query's entries by thread and in order of time, over one call tree of functions.
#pragma once

#include "host/profile/query.h"

struct step {
	uint64_t time_us, weight;
	uint32_t node, metric;
	uint32_t task;	 // as in struct subject
	uint32_t thread; // the row of the name that it had then
	bool is_estimated;
};

struct track {
	uint32_t thread; // the row of its track
	uint32_t task;	 // of a device's queue, its first, as in struct subject; else 0
	uint64_t weight; // of the query's metric
	VEC(struct step) steps;
};

struct tracks {
	struct nodes tree;
	VEC(struct track) list; // heaviest first; a thread with no entry has none
};

void tracks_init(struct tracks *tracks, const struct profile *profile, const struct query *query,
		 enum breadth breadth);
// Adds, after the threads, a track for each queue with its tasks. They have no nodes.
void tracks_add_queues(struct tracks *tracks, const struct profile *profile,
		       const struct query *query);
void tracks_deinit(struct tracks *tracks);

static inline uint32_t node_function(const struct profile *profile, const struct node *node)
{
	return profile->table->location_function[node->subject.location];
}
