// A sample's whole user stack: from its own copy, and where that ends early, joined to the rest.
#pragma once

#include "host/unwind/deep_watch.h"
#include "host/unwind/trail.h"

enum stack_end {
	STACK_COMPLETE, // its own copy reached the thread's first frame
	STACK_JOINED,	// the outer frames come from a read, frame pointers or a search
	STACK_TRUNCATED,
	STACK_END_COUNT,
};

// What is remembered about one thread within one segment. All zeros at first.
struct unwind_history {
	struct trail trail;
	struct deep_watch watch;
};

void unwind_history_deinit(struct unwind_history *history);

struct unwound {
	enum stack_end end;
	struct walked_frames frames; // innermost first
	// If not 0, deep_join.h may yet find callers for the first `own` frames. They then replace
	// the others, but for the last `outer`.
	uint32_t cut;
	size_t own, outer;
};

void unwind_sample(struct code_book *book, const struct arch *kernel, struct decoded_thread *thread,
		   struct unwind_history *history, struct unwound *out);
