// A slice of a fetched file, as one zstd frame.
#pragma once

#include <zstd.h>

#include "proto/message.h"
#include "sonde/buf.h"
#include "sonde/limits.h"

// The result points into `scratch`.
static inline ProtobufCBinaryData slice_pack(struct buf *scratch, const void *bytes, size_t len)
{
	size_t room = ZSTD_compressBound(len);
	scratch->len = 0;
	size_t packed = ZSTD_compress(buf_room(scratch, room), room, bytes, len, 1);
	if (ZSTD_isError(packed))
		mem_exhausted();
	return pb_bytes(scratch->at, packed);
}

// Replaces the contents of `out`; false if the slice is malformed or too large.
static inline bool slice_unpack(struct buf *out, ProtobufCBinaryData slice)
{
	out->len = 0;
	size_t len = ZSTD_decompress(buf_room(out, FILE_SLICE_BYTES), FILE_SLICE_BYTES, slice.data,
				     slice.len);
	out->len = ZSTD_isError(len) ? 0 : len;
	return !ZSTD_isError(len);
}
