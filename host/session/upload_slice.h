// A slice of an uploaded file, as one LZ4 block.
#pragma once

#include <lz4hc.h>

#include "proto/message.h"
#include "sonde/buf.h"
#include "sonde/cursor.h"

// The result points into `scratch`.
static inline ProtobufCBinaryData upload_slice_pack(struct buf *scratch, struct cursor slice)
{
	int room = LZ4_compressBound((int)slice.left);
	scratch->len = 0;
	int packed = LZ4_compress_HC(slice.left ? (const char *)slice.at : "",
				     (char *)buf_room(scratch, (size_t)room), (int)slice.left, room,
				     LZ4HC_CLEVEL_MIN);
	if (packed <= 0)
		mem_exhausted();
	return pb_bytes(scratch->at, (size_t)packed);
}
