// The samples, the hits and then the tasks that pass a query, one at a time, in the order they are
// stored.
#pragma once

#include "host/profile/query.h"
#include "sonde/map.h"

struct entry {
	struct subject subject; // with its innermost frame
	uint32_t stack, metric;
	// What lasts is clipped to the query's ranges, and comes once for each range that it meets.
	uint64_t time_us, weight;
	bool is_estimated;
};

#define SCAN_BATCH 256

struct scan {
	const struct profile *profile;
	const struct query *query;
	size_t sample, hit, task, range;	// where to go on
	uint8_t *metrics, *locations, *threads; // verdicts; the last two NULL where all pass
	struct map others;			// verdicts by the rest of a subject
	uint32_t *calls;			// of each stack, if the query asks for MPI calls
	bool filters_others;
	size_t at, len;
	struct entry batch[SCAN_BATCH];
};

void scan_init(struct scan *scan, const struct profile *profile, const struct query *query);
void scan_deinit(struct scan *scan);

#define SCOPED_SCAN SCOPED(scan_deinit)

// Replaces `batch` and `len` by the next entries; false at the end.
bool scan_refill(struct scan *scan);

// NULL at the end. The entry is valid until the next call.
static inline const struct entry *scan_next(struct scan *scan)
{
	return scan->at < scan->len || scan_refill(scan) ? &scan->batch[scan->at++] : NULL;
}

// The innermost level of a location that the query shows.
static inline uint32_t query_location(const struct query *query, const Pb__Profile *table,
				      uint32_t location)
{
	while (query->no_inlines && table->location_outer[location])
		location = table->location_outer[location];
	return location;
}
