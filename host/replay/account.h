// Squares the samples with the kernel's own count of CPU time, so that totals stay true.
#pragma once

#include "host/replay/replay.h"

struct account {
	uint64_t lost_samples;
	uint64_t ring_lost;    // of those, the ones that the kernel had no room for
	uint64_t protected_ns; // used by processes that the kernel protects from this user
	uint64_t kernel_ns;    // spent in the kernel, where this user may not sample
	uint64_t unsampled_ns; // missed for any other reason, where that is enough to matter
	uint64_t total_ns;
	uint64_t counted_ns; // by the kernel; 0 where that says nothing of the samples
};

// Adds the rows "[protected, not sampled]", "[kernel, not sampled]" and "[not sampled]" to the
// profile where they are due.
struct account account_settle(const struct stream *stream, const struct tally *tally,
			      struct modules *modules);
