// Unpacking protobuf messages from a peer within a memory budget, and small field helpers.
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "sonde/cursor.h"

// Owns one unpacked message. All zeros is empty.
struct parcel {
	ProtobufCMessage *message;
};

// NULL if the bytes are no such message, or would take unreasonably more memory than their size.
void *parcel_unpack(struct parcel *parcel, const ProtobufCMessageDescriptor *type,
		    struct cursor bytes);
void parcel_deinit(struct parcel *parcel);

#define SCOPED_PARCEL SCOPED(parcel_deinit)

// Sets an optional scalar or bytes field.
#define PB_SET(message, field, value) ((message)->has_##field = 1, (message)->field = (value))

// These borrow their argument.
static inline ProtobufCBinaryData pb_bytes(const void *bytes, size_t len)
{
	return (ProtobufCBinaryData){ len, (uint8_t *)bytes };
}

static inline ProtobufCBinaryData pb_text(const char *text)
{
	return pb_bytes(text, strlen(text));
}

static inline char *pb_to_text(ProtobufCBinaryData field)
{
	return str_from(field.data, field.len);
}
