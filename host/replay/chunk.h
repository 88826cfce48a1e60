// Feeds a stored chunk to a decoder.
#pragma once

#include "host/replay/stream.h"
#include "proto/decoder.h"

static inline bool chunk_decode(struct decoder *decoder, const struct stream_chunk *chunk)
{
	SCOPED_PARCEL struct parcel parcel = { 0 };
	const Pb__FromAgent *message =
		parcel_unpack(&parcel, &pb__from_agent__descriptor, chunk->frame_body);
	return message && decoder_load(decoder, message->record->chunk->data.data,
				       message->record->chunk->data.len);
}
