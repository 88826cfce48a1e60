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

static size_t plain_length(const char *text)
{
	const char *at = text;
	while (*at >= ' ' && *at <= '~' && *at != '"' && *at != '\\')
		at++;
	return (size_t)(at - text);
}

size_t put_safe(struct buf *out, const char *text)
{
	size_t plain = plain_length(text);
	buf_put(out, text, plain);
	if (!text[plain])
		return plain;
	size_t rest = out->len;
	text_put_safe(out, text + plain);
	return plain + text_columns(buf_text(out) + rest);
}

void put_json_text(struct buf *out, const char *text)
{
	size_t plain = plain_length(text);
	if (!text[plain]) {
		put_char(out, '"');
		buf_put(out, text, plain);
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
