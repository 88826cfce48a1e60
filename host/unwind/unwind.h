// A sample's whole user stack: from its own copy, and where that ends early, joined to the rest.
#pragma once

#include "host/unwind/trail.h"

enum stack_end {
	STACK_COMPLETE, // its own copy reached the thread's first frame
	STACK_JOINED,	// the outer frames come from a peek, or from frame pointers
	STACK_TRUNCATED,
	STACK_END_COUNT,
};

// Among joined frames: one caller is missing here.
#define LOCATION_GAP 0

// What is remembered about one thread within one segment. All zeros at first.
struct unwind_history {
	unsigned changed_at; // the peek at which the outer frames last changed
	// The peeks that showed them restless: to this pass, and to one that went ahead of it.
	struct u32_vec unrest, unrest_ahead;
	size_t unrest_passed;
	// The last join, which a run of samples usually repeats.
	struct {
		unsigned peek_count, evidence;
		uint64_t sp;
		uint32_t location;
		bool joined;
	} last;
	struct walked_frames outer;
	struct trail trail;
};

void unwind_history_deinit(struct unwind_history *history);

// Whether the thread's latest peek has yet to be held against the one before.
bool unwind_history_lags(const struct unwind_history *history, const struct decoded_thread *thread);

// Takes over what a pass that went ahead has learnt of the same thread.
void unwind_history_foresee(struct unwind_history *history, struct unwind_history *ahead);

struct unwound {
	enum stack_end end;
	struct walked_frames inner;	   // innermost first
	const struct walked_frames *outer; // the same, after those; NULL if none were joined
	struct walked_frames scratch;
};

void unwind_sample(struct code_book *book, const struct arch *kernel, struct decoded_thread *thread,
		   struct unwind_history *history, struct unwound *out);
