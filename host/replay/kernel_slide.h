// Finds how far from its link-time address the target's kernel was loaded.
#pragma once

#include "host/binary/binary.h"
#include "host/binary/kallsyms.h"
#include "host/replay/stream.h"

// From kallsyms; where that is hidden, from the one placement at which the sampled return
// addresses all follow calls. False if they are too few to tell.
bool kernel_slide_find(const struct binary *vmlinux, struct kallsyms *kallsyms,
		       const struct stream *stream, uint64_t *slide);
