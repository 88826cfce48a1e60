#include "host/report/put.h"

#include "host/base/json.h"
#include "host/base/text.h"

void put_decimal(struct buf *out, uint64_t value, unsigned decimals)
{
	char digits[32];
	char *at = digits + sizeof(digits);
	for (unsigned place = 0; value || place <= decimals; place++, value /= 10) {
		if (place && place == decimals)
			*--at = '.';
		*--at = (char)('0' + value % 10);
	}
	buf_put(out, at, (size_t)(digits + sizeof(digits) - at));
}

void put_count(struct buf *out, uint64_t count)
{
	put_decimal(out, count, 0);
}

void put_address(struct buf *out, uint64_t address)
{
	buf_put_text(out, address ? "0x" : "0");
	for (int shift = address ? (63 - __builtin_clzll(address)) & ~3 : -1; shift >= 0;
	     shift -= 4)
		put_char(out, "0123456789abcdef"[address >> shift & 15]);
}

// Whether it is all printable ASCII that JSON need not escape. Long C++ names make this a hot loop.
static bool is_plain(const char *text, size_t len)
{
	typedef int8_t block __attribute__((vector_size(16)));
	block odd = { 0 };
	for (size_t at = 0; len >= sizeof(block) && at < len; at += sizeof(block)) {
		block bytes;
		memcpy(&bytes, text + MIN(at, len - sizeof(block)), sizeof(bytes));
		odd |= (bytes < ' ') | (bytes > '~') | (bytes == '"') | (bytes == '\\');
	}
	uint64_t halves[2];
	memcpy(halves, &odd, sizeof(halves));
	for (size_t at = 0; len < sizeof(block) && at < len; at++)
		halves[0] |=
			text[at] < ' ' || text[at] > '~' || text[at] == '"' || text[at] == '\\';
	return !(halves[0] | halves[1]);
}

size_t put_safe(struct buf *out, const char *text)
{
	size_t len = strlen(text);
	size_t start = out->len;
	if (is_plain(text, len)) {
		buf_put(out, text, len);
		return len;
	}
	text_put_safe(out, text);
	return text_columns(buf_text(out) + start);
}

void put_json_text(struct buf *out, const char *text)
{
	size_t len = strlen(text);
	if (is_plain(text, len)) {
		put_char(out, '"');
		buf_put(out, text, len);
		put_char(out, '"');
		return;
	}
	SCOPED_JSON json_t *value = json_text(text);
	SCOPED_FREE char *literal =
		mem_check(json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII));
	buf_put_text(out, literal);
}

void put_flush(struct buf *out, FILE *file)
{
	if (out->len)
		fwrite(out->at, 1, out->len, file);
	out->len = 0;
}
