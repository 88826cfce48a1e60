// Unpacks LZ4's block format, in which uploads travel. zstd's decoder would be a fifth of the
// agent.
#pragma once

#include "sonde/buf.h"
#include "sonde/cursor.h"

// Replaces the contents of `out`; false if the block is malformed, or holds more than `max_bytes`.
bool lz4_block_unpack(struct buf *out, struct cursor block, size_t max_bytes);
