#include "host/analysis/analysis.h"

#include "host/base/nearest.h"

static const struct row {
	const struct analysis *analysis;
	const char *aliases;
} rows[] = {
	{ &analysis_hotspots, "advanced-hotspots hs ah" },
};

const struct analysis *analysis_at(size_t index)
{
	return index < ARRAY_LEN(rows) ? rows[index].analysis : NULL;
}

struct err *analysis_find(const char *name, const struct analysis **analysis)
{
	SCOPED(str_vec_deinit) struct str_vec names = { 0 };
	ARRAY_EACH(row, rows) {
		SCOPED(str_vec_deinit) struct str_vec aliases = { 0 };
		str_vec_split(&aliases, row->aliases, " ");
		str_vec_add(&names, row->analysis->name);
		if (str_eq(name, row->analysis->name) || str_vec_has(&aliases, name)) {
			*analysis = row->analysis;
			return NULL;
		}
	}
	return nearest_error("analysis", name, &names);
}
