// Goes on with a walk that is stuck: its rule is wrong, needs a word that the copy lacks, or leads
// to the end of a fiber's stack.
#pragma once

#include "host/unwind/walk.h"

// `frames` ends with the walk's own. The walk and the frames change only if this gets further.
// Where a caller was found by searching, a LOCATION_GAP comes before it and `*searched` is set.
enum walk_end recovery_walk_on(struct walk *walk, struct decoded_thread *thread,
			       struct walked_frames *frames, bool *searched);
