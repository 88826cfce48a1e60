// Text for people. Names come from targets, so none of their bytes may act on a terminal.
#pragma once

#include "sonde/buf.h"

// Writes control characters, and bytes that are not UTF-8, as \xNN.
void text_put_safe(struct buf *out, const char *text);
char *text_safe(const char *text);

// Writes only the bytes that are not UTF-8 as \xNN.
char *text_utf8(const char *text);

// These two take safe text.
size_t text_columns(const char *text);
// Writes at most `columns` of it, with its middle left out if need be; gives the columns used.
size_t text_put_fitted(struct buf *out, const char *text, size_t columns);

void text_put_spaces(struct buf *out, size_t count);

// Exactly `columns` wide.
void text_put_bar(struct buf *out, double share, size_t columns);

// Writes a word so that a shell reads it back unchanged.
void text_put_shell_word(struct buf *out, const char *word);

char *text_hex(const uint8_t *bytes, size_t len);

struct short_text {
	char text[32];
};

struct short_text text_bytes(uint64_t bytes); // "12.3 kB"
struct short_text text_count(uint64_t count); // "12,345"
