// Go runs C, and its own runtime, on a system stack. These lead across to the goroutine's and back.
#pragma once

#include "host/unwind/deep_watch.h"

// For complete frames that end at ROLE_GO_GROWTH: if they are copying a goroutine's stack, appends
// the function that needed more, and its callers. False if it appends nothing.
bool go_growth_follow(const struct walk *first, struct decoded_thread *thread,
		      struct walked_frames *frames);

// For a walk at ROLE_GO_CALLBACK, whose frames are the first `cut->own`. The Go code that called C
// lies further up the goroutine's stack: it appends that after a LOCATION_GAP, and is true if that
// reaches the root. It sets the rest of `cut` to the C frames between, on the system stack.
bool go_callback_follow(struct stack_cut *cut, struct decoded_thread *thread,
			struct walked_frames *frames, struct rule *storage);
