// Continues a walk with the kernel's own, which follows frame pointers at the sample's instant.
#pragma once

#include "host/unwind/walk.h"

// Appends the callers of `from`, the frame whose record is the first beyond the walk `cut`, after a
// LOCATION_GAP unless ROLE_GO_GROWTH has made one. True if they reach the root.
bool frame_chain_follow(const struct walk *first, const struct walk *cut, struct site from,
			struct decoded_thread *thread, struct walked_frames *frames);
