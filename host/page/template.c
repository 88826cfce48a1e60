#include "host/page/template.h"

#include "host/page/markup.h"

static const uint8_t page[] = {
#include "page.inc"
	0
};

static void base64_put(struct buf *out, const struct buf *data)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	for (size_t at = 0; at < data->len; at += 3) {
		size_t len = MIN(data->len - at, 3);
		uint8_t *quad = buf_room(out, 4);
		uint32_t bits = 0;
		for (size_t i = 0; i < len; i++)
			bits |= (uint32_t)data->at[at + i] << (16 - 8 * i);
		for (size_t i = 0; i < 4; i++)
			quad[i] = i <= len ? (uint8_t)digits[bits >> (18 - 6 * i) & 63] : '=';
		out->len += 4;
	}
}

void template_print(const char *title, const struct buf *data, FILE *file)
{
	SCOPED_BUF struct buf out = { 0 };
	for (const char *at = (const char *)page; *at; at++) {
		if (*at == '{' && str_starts(at, "{{title}}"))
			markup_put(&out, title);
		else if (*at == '{' && str_starts(at, "{{data}}"))
			base64_put(&out, data);
		else {
			buf_put(&out, at, 1);
			continue;
		}
		at = strchr(at, '}') + 1;
	}
	fwrite(out.at, 1, out.len, file);
}
