// The pieces of the summary as text.
#pragma once

#include "host/base/json.h"
#include "host/report/table.h"

#define SUMMARY_MARGIN 2

// As in "hotspots of ./app". The caller frees it; it is not yet safe to print.
char *summary_title(const json_t *summary);

// Ends a line of which `indent` columns are written, with safe text. It breaks at spaces, on a
// terminal only: elsewhere a line is something to search for.
void summary_put_wrapped(const struct output *output, size_t indent, const char *text);

// A labelled line, which is made safe, and is wrapped on a terminal.
PRINTF_LIKE(4, 5)
void summary_put_line(const struct output *output, enum style style, const char *label,
		      const char *format, ...);

// What host/summary/sheet.h has added.
void summary_put_metrics(const struct output *output, const json_t *summary);
void summary_put_tables(const struct output *output, const json_t *summary);
void summary_put_unavailable(const struct output *output, const json_t *summary);

// The machines, and with many streams who they are and how well their clocks agree.
void summary_put_targets(const struct output *output, const json_t *summary);
void summary_put_members(const struct output *output, const json_t *summary);
void summary_put_clock(const struct output *output, const json_t *summary);

void summary_put_receipt(const struct output *output, const json_t *summary);
