// Decodes a stream's segments, unwinds each sample, and adds it to the profile.
#pragma once

#include "host/base/console.h"
#include "host/replay/hits.h"
#include "host/unwind/unwind.h"

struct tally {
	uint64_t samples, unresolved, undecodable;
	uint64_t outdated; // samples from before a ring buffer's baseline, which are left out
	uint64_t stacks[STACK_END_COUNT];
	uint64_t sampled_ns, period_ns;
	uint64_t event_samples; // those among `samples` that stand for no CPU time
	struct wait_tally waits;
	uint64_t last_time_us; // since the start
};

void replay_stream(const struct stream *stream, struct modules *modules, struct console *console,
		   struct tally *tally);
