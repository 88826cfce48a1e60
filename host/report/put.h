// Appends numbers and names to a buffer, for output of millions of rows, where printf is too slow.
#pragma once

#include "sonde/buf.h"

void put_count(struct buf *out, uint64_t count);

void put_address(struct buf *out, uint64_t address); // as "%#x"

// `value` is in units of its last decimal: 1500 with 3 decimals is "1.500".
void put_decimal(struct buf *out, uint64_t value, unsigned decimals);

// As text_put_safe(); gives the columns that it takes.
size_t put_safe(struct buf *out, const char *text);

// A JSON string in ASCII, from any bytes.
void put_json_text(struct buf *out, const char *text);

// Moves the buffer to the file: at once, or when enough has gathered.
void put_flush(struct buf *out, FILE *file);

static inline void put_spill(struct buf *out, FILE *file)
{
	if (out->len >= 64 * KIB)
		put_flush(out, file);
}

static inline void put_char(struct buf *out, char letter)
{
	VEC_PUSH(out, (uint8_t)letter);
}
