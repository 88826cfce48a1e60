// Brings a growing result to the disk, beside the session's loop. The agent forgets what the host
// acknowledges, so that is only what a checkpoint has covered.
#pragma once

#include "host/base/async.h"
#include "host/session/fetch.h"

struct checkpoint {
	const struct result *result;
	bool syncs; // false where a loss of power would take the agent along
	struct async async;
	uint64_t count, started_ns;
	uint64_t safe_bytes; // of the stream
	// Of the one that is under way.
	uint64_t stream_bytes;
	char *receipt;
	struct str_vec paths;
	struct u32_vec files;
	int sync_errno; // written atomically
	struct err *failure;
};

void checkpoint_init(struct checkpoint *checkpoint, const struct result *result, bool syncs);
void checkpoint_deinit(struct checkpoint *checkpoint);

bool checkpoint_is_due(const struct checkpoint *checkpoint, const struct fetcher *fetcher,
		       uint64_t stream_bytes);

// For the receipt as it is, the stream as far as that says, and the files that the fetcher has
// stored.
void checkpoint_start(struct checkpoint *checkpoint, struct fetcher *fetcher);

// Takes the outcome of one that has ended, or with `waits` of any, and releases its files on the
// link, which may be NULL.
MUST_USE struct err *checkpoint_finish(struct checkpoint *checkpoint, bool waits,
				       struct link *link);
