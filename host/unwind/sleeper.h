// A sleeping thread's stack that was read from outside comes with no register but sp and pc.
#pragma once

#include "host/unwind/unwind.h"

// Goes on with a walk that is stuck for want of the frame pointer or the link register. It sets
// `*gap` if it had to pass over a caller.
enum walk_end sleeper_walk_on(struct walk *walk, struct stack_window *window,
			      struct walked_frames *frames, bool *gap);
