#include "proto/lz4_block.h"

#define LENGTH_GOES_ON 15
#define MATCH_MIN_BYTES 4

static uint64_t length_take(struct cursor *in, unsigned nibble)
{
	uint64_t length = nibble;
	for (bool more = nibble == LENGTH_GOES_ON; more;) {
		uint8_t byte = cursor_u8(in);
		length += byte;
		more = byte == UINT8_MAX;
	}
	return length;
}

// A block is literals, then any number of times a match and literals.
bool lz4_block_unpack(struct buf *out, struct cursor block, size_t max_bytes)
{
	out->len = 0;
	for (;;) {
		uint8_t token = cursor_u8(&block);
		struct cursor literals = cursor_take(&block, length_take(&block, token >> 4));
		if (block.failed || literals.left > max_bytes - out->len)
			return false;
		buf_put(out, literals.at, literals.left);
		if (!block.left)
			return true;

		size_t distance = (size_t)cursor_uint(&block, 2, false);
		uint64_t length = MATCH_MIN_BYTES + length_take(&block, token & 15);
		if (!distance || distance > out->len || length > max_bytes - out->len)
			return false;
		// Byte by byte, since a match may run on into itself.
		uint8_t *to = buf_room(out, (size_t)length);
		const uint8_t *from = to - distance;
		for (size_t i = 0; i < length; i++)
			to[i] = from[i];
		out->len += (size_t)length;
	}
}
