#include "host/cli/habits.h"

static const char *const remedies[][2] = {
	{ "record", "sonde collect hotspots -- PROGRAM" },
	{ "stat", "sonde collect performance-snapshot -- PROGRAM" },
	{ "top", "sonde collect hotspots -duration 10" },
	{ "list", "sonde collect runsa -knob event-config=?" },
	{ "annotate", "sonde report hotspots -source-object function=NAME -group-by address" },
	{ "script", "sonde export -format folded" },
	{ "-p", "-target-pid PID" },
	{ "-F", "-knob sampling-interval=MS" },
	{ "-e", "collect runsa -knob event-config=EVENT" },
	{ "-i", "sonde import FILE" },
	{ "-collect-list", "sonde help collect" },
	{ "-report-list", "sonde help report" },
	{ "-knob-list", "sonde help ANALYSIS" },
};

const char *habit_remedy(const char *word)
{
	ARRAY_EACH(row, remedies)
		if (str_eq(word, (*row)[0]))
			return (*row)[1];
	return NULL;
}

// As in "sym:rp=/opt/debug": what to look for, whether deeply, and whether first.
static bool search_dir_take(struct arguments *arguments, const char *value)
{
	bool is_all = str_starts(value, "all");
	bool is_source = str_starts(value, "src");
	if (!is_all && !is_source && !str_starts(value, "bin") && !str_starts(value, "sym"))
		return false;
	const char *rest = value + strlen("all");
	if (*rest == ':')
		rest += 1 + strspn(rest + 1, "rp");
	if (*rest != '=' || !rest[1])
		return false;
	if (!is_source)
		str_vec_add(&arguments->values[OPT_SEARCH_DIR], rest + 1);
	if (is_source || is_all)
		str_vec_add(&arguments->values[OPT_SOURCE_SEARCH_DIR], rest + 1);
	return true;
}

// VTune keeps a file "r000hs/r000hs.vtune", which stands for its folder.
static bool result_file_take(struct arguments *arguments, const char *value)
{
	if (!strchr(value, '/') || !(str_ends(value, ".vtune") || str_ends(value, ".amplxe")))
		return false;
	SCOPED_FREE char *dir = path_dir(value);
	const char *name = path_base(value);
	SCOPED_FREE char *stem = str_from(name, (size_t)(strrchr(name, '.') - name));
	if (!str_eq(stem, path_base(dir)))
		return false;
	str_vec_add(&arguments->values[OPT_RESULT_DIR], dir);
	return true;
}

bool habit_take(struct arguments *arguments, enum option option, const char *value)
{
	return (option == OPT_SEARCH_DIR && search_dir_take(arguments, value)) ||
	       (option == OPT_RESULT_DIR && result_file_take(arguments, value));
}
