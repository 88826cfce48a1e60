// Frames: the unit of the link and of a stored stream. docs/format.md gives the layout.
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "sonde/buf.h"
#include "sonde/cursor.h"

#define FRAME_HEADER_BYTES 16

enum frame_state {
	FRAME_READY,
	FRAME_NEED_MORE,
	FRAME_BAD_HEADER, // no frame starts here
	FRAME_BAD_BODY,	  // `bytes` is still right, so the next frame can be found
};

struct frame {
	struct cursor body;
	size_t bytes; // with the header; known from FRAME_HEADER_BYTES of input on
};

void frame_append(struct buf *out, const ProtobufCMessage *message);

// Looks at the frame that starts at `bytes`.
enum frame_state frame_peek(const uint8_t *bytes, size_t len, struct frame *frame);

// Takes the next sound frame from stored data, adding what it had to pass over to *skipped_bytes.
bool frame_salvage(struct cursor *in, struct frame *frame, uint64_t *skipped_bytes);
