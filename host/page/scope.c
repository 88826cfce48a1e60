#include "host/page/scope.h"

#include "host/base/text.h"

char *scope_describe(const struct query *query)
{
	struct buf out = { 0 };
	for (size_t i = 0; i < query->filters.len; i++) {
		const struct filter *filter = &query->filters.at[i];
		SCOPED_FREE char *word = str_format("%s%s%s", grouping_name(filter->column),
						    filter->negated ? "!=" : "=", filter->value);
		buf_put_text(&out, " -filter ");
		text_put_shell_word(&out, word);
	}
	for (size_t i = 0; i < query->ranges.len; i++) {
		const struct time_range *range = &query->ranges.at[i];
		buf_format(&out, " -time-filter %.12g:", (double)range->begin_ns / 1e9);
		if (range->end_ns != UINT64_MAX)
			buf_format(&out, "%.12g", (double)range->end_ns / 1e9);
	}
	if (query->no_inlines)
		buf_put_text(&out, " -inline-mode off");
	buf_consume(&out, MIN(out.len, 1));
	return buf_take_text(&out);
}
