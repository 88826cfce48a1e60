// What a comparison comes to.
#include "host/report/diff.h"

#define NAMED_REGRESSIONS 5

static void row_describe(const struct compared *row, const struct comparison *comparison,
			 struct buf *out)
{
	for (size_t i = 0; i < row->labels.len; i++)
		buf_format(out, "%s%s", i ? " / " : "", row->labels.at[i]);
	buf_put_text(out, row->labels.len ? ": " : "the total: ");
	compared_describe(row, comparison, out);
}

struct err *diff_gate(const struct comparison *comparison, double share)
{
	if (comparison->mismatch)
		return err_new(ERR_FAILED,
			       "%s, so the sides did not do the same work; mend that, and collect "
			       "again",
			       comparison->mismatch);
	SCOPED_BUF struct buf list = { 0 };
	const struct compared *most = comparison->rows.at;
	size_t count = 0;
	for (size_t i = 0; i < comparison->rows.len; i++) {
		const struct compared *row = &comparison->rows.at[i];
		most = compared_growth(row) > compared_growth(most) ? row : most;
		if (compared_exceeds(row, share) && count++ < NAMED_REGRESSIONS) {
			buf_put_text(&list, count > 1 ? "; " : "");
			row_describe(row, comparison, &list);
		}
	}
	if (count > NAMED_REGRESSIONS)
		buf_format(&list, "; and %zu more", count - NAMED_REGRESSIONS);
	if (!count && compared_exceeds(&comparison->total, share)) {
		row_describe(&comparison->total, comparison, &list);
		buf_put_text(&list, "; most of all in ");
		row_describe(most, comparison, &list);
	}
	if (!list.len)
		return NULL;
	const char *caveat = diff_caveat(comparison);
	return err_new(ERR_FAILED, "a regression above %g%% in %s%s%s", 100 * share,
		       buf_text(&list), caveat ? "; " : "", caveat ? caveat : "");
}

const char *diff_caveat(const struct comparison *comparison)
{
	if (comparison->runs[SIDE_BASE].len > 1 && comparison->runs[SIDE_NEW].len > 1)
		return NULL;
	return "with one run a side, sonde cannot tell a slower machine from a slower program; "
	       "take three a side in turn, and give -r 'base*' -r 'new*'";
}
