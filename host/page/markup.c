#include "host/page/markup.h"

#include "host/base/text.h"

void markup_put(struct buf *out, const char *text)
{
	SCOPED_FREE char *safe = text_safe(text);
	for (const char *at = safe; *at; at++) {
		if (strchr("<>&\"'", *at)) {
			buf_format(out, "&#%d;", *at);
		} else if (str_starts(at, "\uFFFE") || str_starts(at, "\uFFFF")) {
			// Good UTF-8, but an XML parser stops at them.
			buf_format(out, "\\xef\\xbf\\x%02x", (uint8_t)at[2]);
			at += 2;
		} else {
			buf_put(out, at, 1);
		}
	}
}
