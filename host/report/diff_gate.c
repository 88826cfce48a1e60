// What a comparison comes to.
#include "host/report/diff.h"

#define NAMED_REGRESSIONS 5
#define REST_LEAST_SHARE 0.1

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
	return list.len ? err_new(ERR_FAILED, "a regression above %g%% in %s", 100 * share,
				  buf_text(&list))
			: NULL;
}

bool diff_is_general(const struct comparison *comparison)
{
	const struct compared *total = &comparison->total;
	if (total->change == CHANGE_UNSURE || comparison->runs[SIDE_BASE].len > 1 ||
	    comparison->runs[SIDE_NEW].len > 1 || total->sides[SIDE_BASE].value <= 0)
		return false;
	// All but the row that changed most moved at least half as far as the total.
	const struct compared *most = comparison->rows.at;
	double rest = total->sides[SIDE_BASE].value - most->sides[SIDE_BASE].value;
	double growth = compared_growth(total) / total->sides[SIDE_BASE].value;
	return rest > REST_LEAST_SHARE * total->sides[SIDE_BASE].value &&
	       (compared_growth(total) - compared_growth(most)) / rest / growth > 0.5;
}
