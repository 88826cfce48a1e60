// Frames, as a link and a stored stream give them, and the messages inside.
#include <assert.h>

#include "proto/control.pb-c.h"
#include "proto/frame.h"
#include "proto/message.h"
#include "tests/support/fuzz.h"

// Chance never finds a right checksum, so the input is also tried as a body.
static void body_try(const ProtobufCMessageDescriptor *type, struct cursor body)
{
	SCOPED_PARCEL struct parcel parcel = { 0 };
	SCOPED_BUF struct buf stream = { 0 };
	struct frame frame;
	uint64_t skipped = 0;
	const ProtobufCMessage *message = parcel_unpack(&parcel, type, body);
	if (!message)
		return;
	buf_put(&stream, body.at, MIN(body.left, FRAME_HEADER_BYTES - 1));
	size_t noise = stream.len;
	frame_append(&stream, message);
	struct cursor in = cursor_over(stream.at, stream.len);
	assert(frame_salvage(&in, &frame, &skipped) && skipped == noise && !in.left);
	assert(frame_peek(stream.at + noise, frame.bytes - 1, &frame) == FRAME_NEED_MORE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor in = cursor_over(data, size);
	struct frame frame;
	uint64_t skipped = 0;
	uint64_t taken = 0;
	while (frame_salvage(&in, &frame, &skipped)) {
		taken += frame.bytes;
		body_try(&pb__from_agent__descriptor, frame.body);
	}
	assert(taken + skipped == size);
	body_try(&pb__from_agent__descriptor, cursor_over(data, size));
	body_try(&pb__from_host__descriptor, cursor_over(data, size));
	return 0;
}
