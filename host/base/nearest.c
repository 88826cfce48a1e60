#include "host/base/nearest.h"

#include <ctype.h>

#include "sonde/buf.h"

#define NAME_MAX_BYTES 48

// Edits from one to the other; swapping two neighbours is one.
static size_t distance(const char *a, const char *b)
{
	uint8_t cost[NAME_MAX_BYTES + 1][NAME_MAX_BYTES + 1] = { { 0 } };
	size_t rows = strnlen(a, NAME_MAX_BYTES);
	size_t columns = strnlen(b, NAME_MAX_BYTES);
	for (size_t i = 0; i <= rows; i++) {
		for (size_t j = 0; j <= columns; j++) {
			int best = (int)(i + j);
			if (i && j) {
				best = cost[i - 1][j - 1] +
				       (tolower((uint8_t)a[i - 1]) != tolower((uint8_t)b[j - 1]));
				best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
			}
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = (uint8_t)best;
		}
	}
	return cost[rows][columns];
}

const char *nearest_name(const char *typed, const struct str_vec *names)
{
	const char *best = NULL;
	size_t best_distance = strlen(typed) / 3 + 2;
	VEC_EACH(name, names) {
		size_t edits = distance(typed, *name);
		if (strlen(typed) >= 3 && strstr(*name, typed))
			edits = MIN(edits, 2);
		if (edits < best_distance && edits < strlen(*name)) {
			best = *name;
			best_distance = edits;
		}
	}
	return best;
}

struct err *nearest_error(const char *what, const char *typed, const struct str_vec *names)
{
	const char *nearest = nearest_name(typed, names);
	if (nearest)
		return err_new(ERR_USAGE, "unknown %s '%s'; did you mean '%s'?", what, typed,
			       nearest);
	SCOPED_BUF struct buf list = { 0 };
	VEC_EACH(name, names)
		buf_format(&list, "%s%s", list.len ? ", " : "", *name);
	return err_new(ERR_USAGE, "unknown %s '%s'; choose from %s", what, typed, buf_text(&list));
}
