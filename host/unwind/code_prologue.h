// Finds the prologue of a function that has no symbol and never returns, by reading back from one
// of its calls. It is for architectures with a link register, where saving that marks a prologue.
#pragma once

#include "host/unwind/code_search.h"

// On success `*path` leads from the prologue, at `search->start`, to the frame of the call that
// returns to `address`.
bool code_prologue_find(struct code_reader *reader, uint64_t address, struct code_search *search,
			struct code_path *path);
