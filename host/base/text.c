#include "host/base/text.h"

#include <inttypes.h>
#include <langinfo.h>
#include <wchar.h>

// The length of the UTF-8 character at `text`, or 0 if there is none.
static size_t decode(const char *text, uint32_t *point)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const uint8_t *at = (const uint8_t *)text;
	size_t len = *at < 0x80	  ? 1
		     : *at < 0xc0 ? 0
		     : *at < 0xe0 ? 2
		     : *at < 0xf0 ? 3
		     : *at < 0xf8 ? 4
				  : 0;
	*point = len > 1 ? *at & 0x7fU >> len : *at;
	for (size_t i = 1; i < len; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return 0;
		*point = *point << 6 | (at[i] & 0x3f);
	}
	bool surrogate = *point >= 0xd800 && *point <= 0xdfff;
	return *point < smallest[len] || *point > 0x10ffff || surrogate ? 0 : len;
}

static bool is_control(uint32_t point)
{
	return point < 0x20 || (point >= 0x7f && point < 0xa0) ||
	       (point >= 0x2028 &&
		point <= 0x202e) || // line separators and bidirectional overrides
	       (point >= 0x2066 && point <= 0x2069);
}

static void put_escaped(struct buf *out, const char *text, bool keep_controls)
{
	while (*text) {
		uint32_t point;
		size_t len = decode(text, &point);
		if (len && (keep_controls || !is_control(point))) {
			buf_put(out, text, len);
			text += len;
		} else {
			buf_format(out, "\\x%02x", (uint8_t)*text++);
		}
	}
}

void text_put_safe(struct buf *out, const char *text)
{
	put_escaped(out, text, false);
}

char *text_safe(const char *text)
{
	struct buf out = { 0 };
	put_escaped(&out, text, false);
	return buf_take_text(&out);
}

char *text_utf8(const char *text)
{
	struct buf out = { 0 };
	put_escaped(&out, text, true);
	return buf_take_text(&out);
}

// Steps over one character, and gives its width.
static size_t advance(const char **text)
{
	uint32_t point;
	size_t len = decode(*text, &point);
	*text += len ? len : 1;
	int width = point < 0x80 ? 1 : wcwidth((wchar_t)point);
	return width < 0 ? 1 : (size_t)width;
}

size_t text_columns(const char *text)
{
	size_t columns = 0;
	while (*text)
		columns += advance(&text);
	return columns;
}

static bool locale_is_utf8(void)
{
	return str_eq(nl_langinfo(CODESET), "UTF-8");
}

size_t text_put_fitted(struct buf *out, const char *text, size_t columns)
{
	size_t whole = text_columns(text);
	if (whole <= columns) {
		buf_put_text(out, text);
		return whole;
	}
	const char *gap = locale_is_utf8() ? "…" : "..";
	size_t used = text_columns(gap);
	if (columns < used)
		return 0;
	const char *at = text;
	size_t head_limit = used + (columns - used) / 2;
	for (const char *next = at;; at = next) {
		size_t width = advance(&next);
		if (used + width > head_limit)
			break;
		used += width;
		whole -= width;
	}
	buf_put(out, text, (size_t)(at - text));
	while (used + whole > columns)
		whole -= advance(&at);
	buf_put_text(out, gap);
	buf_put_text(out, at);
	return used + whole;
}

void text_put_spaces(struct buf *out, size_t count)
{
	memset(buf_room(out, count), ' ', count);
	out->len += count;
}

void text_put_bar(struct buf *out, double share, size_t columns)
{
	static const char *const eighths[] = { " ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█" };
	size_t left = share > 0 ? (size_t)(MIN(share, 1.0) * (double)columns * 8 + 0.5) : 0;
	bool utf8 = locale_is_utf8();
	while (columns--) {
		size_t filled = MIN(left, 8);
		buf_put_text(out, utf8 ? eighths[filled] : filled >= 4 ? "#" : " ");
		left -= filled;
	}
}

void text_put_shell_word(struct buf *out, const char *word)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%";
	if (*word && !word[strspn(word, plain)]) {
		buf_put_text(out, word);
		return;
	}
	buf_put_text(out, "'");
	for (; *word; word++)
		if (*word == '\'')
			buf_put_text(out, "'\\''");
		else
			buf_put(out, word, 1);
	buf_put_text(out, "'");
}

char *text_hex(const uint8_t *bytes, size_t len)
{
	char *text = mem_zalloc(len + 1, 2);
	for (size_t i = 0; i < len; i++)
		snprintf(text + 2 * i, 3, "%02x", bytes[i]);
	return text;
}

struct short_text text_bytes(uint64_t bytes)
{
	static const char *const units[] = { "B", "kB", "MB", "GB", "TB" };
	struct short_text out;
	double value = (double)bytes;
	size_t unit = 0;
	for (; value >= 999.95 && unit + 1 < ARRAY_LEN(units); unit++)
		value /= 1000;
	snprintf(out.text, sizeof(out.text), "%.*f %s", unit > 0, value, units[unit]);
	return out;
}

struct short_text text_count(uint64_t count)
{
	struct short_text out = { 0 };
	char digits[24];
	size_t len = (size_t)snprintf(digits, sizeof(digits), "%" PRIu64, count);
	for (size_t i = 0, at = 0; i < len; i++) {
		if (i && (len - i) % 3 == 0)
			out.text[at++] = ',';
		out.text[at++] = digits[i];
	}
	return out;
}
