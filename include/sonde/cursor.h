// Bounded reading. A read past the end gives 0 and sets `failed`, so a parser checks once.
#pragma once

#include <endian.h>

#include "sonde/base.h"

struct cursor {
	const uint8_t *at;
	size_t left;
	bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t len)
{
	return (struct cursor){ .at = bytes, .left = len };
}

// The next `len` bytes as a cursor of their own.
static inline struct cursor cursor_take(struct cursor *in, uint64_t len)
{
	if (len > in->left) {
		*in = (struct cursor){ .failed = true };
		return *in;
	}
	struct cursor part = cursor_over(in->at, (size_t)len);
	if (len) {
		in->at += len;
		in->left -= (size_t)len;
	}
	return part;
}

static inline void cursor_copy(struct cursor *in, void *out, size_t len)
{
	struct cursor part = cursor_take(in, len);
	if (part.at && !part.failed)
		memcpy(out, part.at, len);
	else
		memset(out, 0, len);
}

// These read this machine's byte order.
#define CURSOR_READER(name, type) \
	static inline type name(struct cursor *in) \
	{ \
		type value; \
		cursor_copy(in, &value, sizeof(value)); \
		return value; \
	}
CURSOR_READER(cursor_u8, uint8_t)
CURSOR_READER(cursor_u16, uint16_t)
CURSOR_READER(cursor_u32, uint32_t)
CURSOR_READER(cursor_u64, uint64_t)

// An unsigned integer of `bytes` bytes (at most 8) in a given byte order.
static inline uint64_t cursor_uint(struct cursor *in, size_t bytes, bool big_endian)
{
	struct cursor part = cursor_take(in, bytes);
	uint64_t value = 0;
	for (size_t i = 0; i < part.left; i++)
		value = value << 8 | part.at[big_endian ? i : part.left - 1 - i];
	return value;
}

static inline uint64_t cursor_varint(struct cursor *in)
{
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 64 && in->left; shift += 7) {
		uint8_t byte = *in->at++;
		in->left--;
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	*in = (struct cursor){ .failed = true };
	return 0;
}

// A NUL-terminated string in place, or NULL.
static inline const char *cursor_string(struct cursor *in)
{
	const uint8_t *end = in->left ? memchr(in->at, 0, in->left) : NULL;
	return (const char *)cursor_take(in, end ? (uint64_t)(end - in->at) + 1 : UINT64_MAX).at;
}

// Zigzag coding of a two's-complement difference: small in either direction stays small.
static inline uint64_t zigzag_encode(uint64_t difference)
{
	return difference << 1 ^ (0 - (difference >> 63));
}

static inline uint64_t zigzag_decode(uint64_t code)
{
	return code >> 1 ^ (0 - (code & 1));
}
