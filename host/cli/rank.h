// The collection of one rank, from its claim of a stream to the job's summary.
#pragma once

#include "host/cli/collect.h"
#include "host/job/membership.h"
#include "host/job/muster.h"
#include "host/result/origin.h"

struct rank_run {
	struct console console; // first, so that its callbacks can find the rest
	struct collect *collect;
	const struct membership *membership;
	struct muster muster;
	struct origin origin;
	uint64_t entered_ns;
	bool is_late; // the job's summary was out before it began
};

// `collect` has its stream. `keeper_fd` is from keeper_split(), or -1 for a rank without a program.
MUST_USE struct err *rank_collect(struct collect *collect, const struct membership *membership,
				  int keeper_fd);

// Leaves the muster, and prints the job's summary if this rank is the last. If `fails_job`, the
// launcher may kill the others as soon as this one exits, so those that are ending get time.
MUST_USE struct err *rank_finish(struct rank_run *run, bool fails_job);
