// Pairs each thread's switches into waits and preemptions, and gives them their stacks.
#pragma once

#include "host/replay/concurrency.h"
#include "host/replay/modules.h"

// The object of a wait for a lock begins with this, and goes on with the address.
#define LOCK_PREFIX "futex "

// An item with one of the events that are no samples.
struct switch_item {
	uint64_t time_us, address;
	uint32_t tid, order; // set by waits_add()
	uint32_t thread, stack;
	uint32_t span_us;
	// Of a look at a sleeper: its sp, pc and lock as one number, and how soon they were read.
	uint32_t place;
	uint16_t place_span_us;
	uint16_t cpu;
	uint8_t event;
	bool truncated;
};

VEC_DECLARE(switch_vec, struct switch_item);

struct wait_total {
	uint64_t count, us;
	// Of that time: with an estimate, with no stack, and with part of one.
	uint64_t estimated_us, unseen_us, truncated_us;
};

struct wait_tally {
	uint64_t threads;
	struct wait_total blocked, preempted;
	uint64_t unclassified_us; // it is one of those two, and nothing tells which
	double error_squares;	  // as waits_estimate() gives them
	struct concurrency concurrency;
};

void waits_add(struct switch_vec *items, const struct builder *builder, struct switch_item item);

// Adds the hits and series to the profile, and frees the items.
void waits_settle(struct switch_vec *items, struct modules *modules, struct wait_tally *tally);
