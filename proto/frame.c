#include "proto/frame.h"

#include "sonde/digest.h"
#include "sonde/limits.h"

#define FRAME_MAGIC 0x646e53f5U // "\xf5Snd": its first byte is never in UTF-8 text

struct header { // little-endian
	uint32_t magic;
	uint32_t body_bytes;
	uint32_t body_sum;
	uint32_t header_sum; // of the three words above
};
_Static_assert(sizeof(struct header) == FRAME_HEADER_BYTES, "the header has no padding");

static uint32_t checksum(const void *bytes, size_t len)
{
	return htole32((uint32_t)XXH3_64bits(bytes, len));
}

void frame_append(struct buf *out, const ProtobufCMessage *message)
{
	size_t len = protobuf_c_message_get_packed_size(message);
	uint8_t *frame = buf_room(out, FRAME_HEADER_BYTES + len);
	protobuf_c_message_pack(message, frame + FRAME_HEADER_BYTES);
	struct header header = {
		.magic = htole32(FRAME_MAGIC),
		.body_bytes = htole32((uint32_t)len),
		.body_sum = checksum(frame + FRAME_HEADER_BYTES, len),
	};
	header.header_sum = checksum(&header, offsetof(struct header, header_sum));
	memcpy(frame, &header, sizeof(header));
	out->len += FRAME_HEADER_BYTES + len;
}

enum frame_state frame_peek(const uint8_t *bytes, size_t len, struct frame *frame)
{
	struct header header;
	if (len < sizeof(header))
		return FRAME_NEED_MORE;
	memcpy(&header, bytes, sizeof(header));
	size_t body_bytes = le32toh(header.body_bytes);
	if (le32toh(header.magic) != FRAME_MAGIC || body_bytes > FRAME_MAX_BYTES ||
	    header.header_sum != checksum(&header, offsetof(struct header, header_sum)))
		return FRAME_BAD_HEADER;
	frame->bytes = sizeof(header) + body_bytes;
	if (len < frame->bytes)
		return FRAME_NEED_MORE;
	frame->body = cursor_over(bytes + sizeof(header), body_bytes);
	return header.body_sum == checksum(frame->body.at, body_bytes) ? FRAME_READY
								       : FRAME_BAD_BODY;
}

bool frame_salvage(struct cursor *in, struct frame *frame, uint64_t *skipped_bytes)
{
	while (in->left) {
		enum frame_state state = frame_peek(in->at, in->left, frame);
		if (state == FRAME_READY) {
			cursor_take(in, frame->bytes);
			return true;
		}
		size_t skip = state == FRAME_BAD_BODY ? frame->bytes : 1;
		cursor_take(in, skip);
		*skipped_bytes += skip;
	}
	return false;
}
