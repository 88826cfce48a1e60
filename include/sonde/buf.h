// A growing byte buffer. All zeros is the empty buffer.
#pragma once

#include "sonde/vec.h"

VEC_DECLARE(buf, uint8_t);

static inline void buf_deinit(struct buf *buf)
{
	VEC_FREE(buf);
}

#define SCOPED_BUF SCOPED(buf_deinit)

// Room for `bytes` more; the caller adds what it wrote to `len`.
static inline uint8_t *buf_room(struct buf *buf, size_t bytes)
{
	VEC_RESERVE(buf, buf->len + bytes);
	return buf->at + buf->len;
}

static inline void buf_put(struct buf *buf, const void *bytes, size_t len)
{
	if (len)
		memcpy(buf_room(buf, len), bytes, len);
	buf->len += len;
}

static inline void buf_put_text(struct buf *buf, const char *text)
{
	buf_put(buf, text, strlen(text));
}

PRINTF_LIKE(2, 3) static inline void buf_format(struct buf *buf, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	char *text = str_vformat(format, args);
	va_end(args);
	buf_put_text(buf, text);
	free(text);
}

static inline void buf_put_varint(struct buf *buf, uint64_t value)
{
	uint8_t *out = buf_room(buf, 10);
	for (; value >= 0x80; value >>= 7)
		*out++ = (uint8_t)(value | 0x80);
	*out++ = (uint8_t)value;
	buf->len = (size_t)(out - buf->at);
}

// Drops bytes from the front.
static inline void buf_consume(struct buf *buf, size_t bytes)
{
	buf->len -= bytes;
	if (bytes && buf->len)
		memmove(buf->at, buf->at + bytes, buf->len);
}

// The contents as a C string, valid until the buffer changes.
static inline char *buf_text(struct buf *buf)
{
	*buf_room(buf, 1) = 0;
	return (char *)buf->at;
}

// The contents as a C string that the caller owns; the buffer becomes empty.
static inline char *buf_take_text(struct buf *buf)
{
	char *text = buf_text(buf);
	*buf = (struct buf){ 0 };
	return text;
}
