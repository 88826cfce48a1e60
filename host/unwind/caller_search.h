// Searches a sample's copy for the caller of a frame whose rule is missing or cannot be applied.
// Frames hold stale return addresses, so a caller is taken only if it is proved: each return
// address from there to the thread's first frame follows a call that can lead to its callee.
#pragma once

#include "host/unwind/walk.h"

// `frames` ends with the walk's own. On success, a LOCATION_GAP and all the callers are appended.
bool caller_search(const struct walk *walk, struct decoded_thread *thread,
		   struct walked_frames *frames);
