#include "host/base/console.h"

#include "host/base/text.h"

#define PROGRESS_COLUMNS 20

void console_note(struct console *console, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	SCOPED_FREE char *text = str_vformat(format, args);
	va_end(args);
	console->note(console, text);
}

void console_status(struct console *console, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	SCOPED_FREE char *text = str_vformat(format, args);
	va_end(args);
	console->status(console, text);
}

void console_progress(struct console *console, const char *doing, uint64_t done, uint64_t total,
		      const char *detail)
{
	double share = total ? MIN((double)done / (double)total, 1.0) : 0;
	SCOPED_BUF struct buf bar = { 0 };
	text_put_bar(&bar, share, PROGRESS_COLUMNS);
	console_status(console, "%s |%s| %3.0f%%  %s", doing, buf_text(&bar), 100 * share, detail);
}
