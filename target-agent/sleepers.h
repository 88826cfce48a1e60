// Reads the stacks of blocked threads from outside, without waking them. Any user may do that to
// a process that they could trace. It gives only sp and pc of the registers.
#pragma once

#include "sonde/map.h"
#include "target-agent/family.h"

// All zeros is empty. One worker uses it.
struct sleepers {
	struct map unseen; // the pid of each thread to look at, plus one
	struct u64_vec due;
	uint32_t stacked_tid[8]; // by CPU: the thread whose stack came with the switch under way
	uint64_t regs[REGS_MAX];
	struct buf text, stack;
};

void sleepers_deinit(struct sleepers *sleepers);

// Learns from an item that is on its way to the encoder. A switch's stack gets its address.
void sleepers_follow(struct sleepers *sleepers, const Pb__Plan *plan,
		     const struct perf_sample *sample, struct extra *extra);

// Has every thread of the family looked at: no switch tells of one that sleeps, or runs, on.
void sleepers_call_roll(struct sleepers *sleepers, struct family *family);

// Takes a look at the next thread; false if none is left. The sample lasts until the next call.
bool sleepers_next(struct sleepers *sleepers, const Pb__Plan *plan, struct perf_sample *sample,
		   struct extra *extra);

// From the text of /proc/TID/syscall; false for a thread that is not asleep.
struct sleeping_call {
	long number;
	uint64_t first_argument, sp, pc;
};

bool sleeping_call_parse(const char *text, struct sleeping_call *call);
