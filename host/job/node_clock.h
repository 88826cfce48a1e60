// Puts a rank's stream on the timeline of its job. Ranks do not talk to each other, so each node
// measures its monotonic clock against one that all can read.
#pragma once

#include "host/job/muster.h"
#include "host/result/origin.h"

// The monotonic time plus the offset is the other clock's, to within the error.
struct clock_reading {
	int64_t offset_ns;
	uint64_t error_ns;
};

// Against the clock that stamps a file, which on NFS is the server's.
bool clock_read_stamps(int fd, struct clock_reading *reading);

// Fills in the origin's clock. The first rank on a node measures, and the others take its figures,
// so that they agree exactly. True for that first rank.
bool node_clock_share(const struct muster *muster, struct origin *origin);
