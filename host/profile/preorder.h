// Puts a tree in pre-order without recursion: a stack can be a hundred thousand frames deep.
#pragma once

#include "sonde/base.h"

// Node 0 is the root. `compare` orders siblings, and gets pointers to their uint32_t numbers. The
// caller frees the `count` numbers that come back.
uint32_t *preorder_make(const uint32_t *parents, size_t count,
			int (*compare)(const void *, const void *, void *), void *context);
