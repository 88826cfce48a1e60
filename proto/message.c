#include "proto/message.h"

// protobuf-c spends some 50 bytes on each two-byte unknown field. Honest messages stay far below.
#define BUDGET_BASE_BYTES (4 * MIB)
#define BUDGET_PER_BYTE 12
#define BLOCK_OVERHEAD_BYTES 16

static void *budget_alloc(void *context, size_t bytes)
{
	size_t *left = context;
	if (bytes > *left || *left - bytes < BLOCK_OVERHEAD_BYTES)
		return NULL;
	*left -= bytes + BLOCK_OVERHEAD_BYTES;
	return malloc(bytes);
}

static void budget_free(void *context, void *block)
{
	(void)context;
	free(block);
}

void *parcel_unpack(struct parcel *parcel, const ProtobufCMessageDescriptor *type,
		    struct cursor bytes)
{
	size_t left = BUDGET_BASE_BYTES + bytes.left * BUDGET_PER_BYTE;
	ProtobufCAllocator allocator = { budget_alloc, budget_free, &left };
	parcel_deinit(parcel);
	if (!bytes.failed)
		parcel->message = protobuf_c_message_unpack(type, &allocator, bytes.left, bytes.at);
	return parcel->message;
}

void parcel_deinit(struct parcel *parcel)
{
	if (parcel->message)
		protobuf_c_message_free_unpacked(parcel->message, NULL);
	parcel->message = NULL;
}
