// What a thread's last whole walk read, so that the next can take over the outer frames that have
// not changed, in place of stepping through them again.
#pragma once

#include "host/unwind/walk.h"

// The state after one step, and the words that the step read.
struct trail_step {
	struct walked_frame frame;
	uint64_t sp;
	struct word fp;
	uint64_t fp_slot; // 0 if the step left the frame pointer alone
	bool is_plain;	  // it depended on nothing but sp, the frame pointer and those words
};

// All zeros is empty.
struct trail {
	VEC(struct trail_step) steps, fresh; // outermost first, and innermost first
	bool fell_short;		     // the last walk did not reach the root
};

void trail_deinit(struct trail *trail);

// As walk_outward() on `walk`, which begins as a copy of `first`. At the root, it is left anywhere.
enum walk_end trail_walk(struct trail *trail, const struct walk *first, struct walk *walk,
			 struct stack_window *window, struct walked_frames *frames);
