#include "host/cli/viewing.h"

#include <glob.h>

#include "host/base/text.h"
#include "host/export/redact.h"
#include "host/finalize/gather.h"
#include "host/profile/members.h"

static struct err *source_object_read(const struct arguments *arguments, struct query *query,
				      struct report_request *request)
{
	const char *object = argument(arguments, OPT_SOURCE_OBJECT);
	request->source_dirs = &arguments->values[OPT_SOURCE_SEARCH_DIR];
	VEC_EACH(dir, request->source_dirs)
		if (access(*dir, R_OK) != 0)
			return err_os(errno, "search %s", *dir);
	if (!object)
		return NULL;
	if (!str_starts(object, "function="))
		return err_new(ERR_USAGE,
			       "-source-object cannot be '%s'; write -source-object function=NAME",
			       object);
	request->function = strchr(object, '=') + 1;
	return query_add_filter(query, object);
}

static struct err *arrangement_read(const struct arguments *arguments,
				    struct arrangement *arrangement)
{
	bool ascending = argument(arguments, OPT_SORT_ASC);
	if (ascending && argument(arguments, OPT_SORT_DESC))
		return err_new(ERR_USAGE, "-sort-asc and -sort-desc are both given; give one, with "
					  "its columns between commas");
	*arrangement =
		(struct arrangement){ &arguments->values[ascending ? OPT_SORT_ASC : OPT_SORT_DESC],
				      &arguments->values[OPT_COLUMN], ascending };
	return NULL;
}

void viewing_dirs_add(struct str_vec *dirs, const char *value)
{
	SCOPED(str_vec_deinit) struct str_vec patterns = { 0 };
	if (access(value, F_OK) != 0)
		str_vec_split(&patterns, value, ",");
	for (size_t i = 0; i < patterns.len; i++) {
		size_t earlier = dirs->len;
		glob_t found;
		if (glob(patterns.at[i], GLOB_NOCHECK, NULL, &found) != 0)
			mem_exhausted();
		for (size_t path = 0; path < found.gl_pathc; path++)
			if (!str_vec_has(&(struct str_vec){ dirs->at, earlier },
					 found.gl_pathv[path]))
				str_vec_add(dirs, found.gl_pathv[path]);
		globfree(&found);
	}
	if (!patterns.len)
		str_vec_add(dirs, value);
}

void viewing_dirs(const struct arguments *arguments, struct str_vec *dirs)
{
	for (size_t i = 0; i < arguments->values[OPT_RESULT_DIR].len; i++)
		viewing_dirs_add(dirs, arguments->values[OPT_RESULT_DIR].at[i]);
}

bool viewing_is_one_job(const struct str_vec *dirs)
{
	SCOPED(result_close) struct result result = { 0 };
	SCOPED(err_release) struct err *apart = result_open_all(&result, dirs);
	return !apart;
}

struct err *viewing_open(struct viewing *viewing, const struct invocation *invocation,
			 const struct str_vec *dirs)
{
	const struct arguments *arguments = invocation->arguments;
	struct report_request *request = &viewing->request;
	bool is_export = arguments->action == ACTION_EXPORT;
	*request =
		(struct report_request){ &viewing->result,
					 &viewing->profile,
					 &viewing->query,
					 .console = invocation->console,
					 .no_source = is_export && !argument(arguments, OPT_SOURCE),
					 .with_arguments = argument(arguments, OPT_ARGUMENTS),
					 .names_metric = argument(arguments, OPT_METRIC) };
	TRY(query_from_arguments(arguments, &viewing->query));
	TRY(source_object_read(arguments, &viewing->query, request));
	TRY(arrangement_read(arguments, &request->arrangement));
	TRY(argument_count(arguments, OPT_LIMIT, &request->limit));
	TRY(search_init(&viewing->search, &arguments->values[OPT_SEARCH_DIR]));
	TRY(result_open_all(&viewing->result, dirs));
	return finalize_load(&viewing->result, &viewing->search, invocation->console,
			     &viewing->profile);
}

struct err *viewing_redact(struct viewing *viewing)
{
	SCOPED(roster_deinit) struct roster roster = { 0 };
	// Ranks have no launchers, and thousands of them take long to survey.
	if (!profile_has_ranks(&viewing->profile))
		TRY(roster_find(&roster, &viewing->result));
	bool has_changed = redact_roster(&roster);
	if (has_changed) {
		struct profile redacted = { 0 };
		TRY(gather_roster(&viewing->result, &roster, &viewing->search,
				  viewing->request.console, &redacted));
		redact_filters(&viewing->query, &viewing->profile, &redacted);
		profile_deinit(&viewing->profile);
		viewing->profile = redacted;
	}
	redact_summary(viewing->profile.summary, has_changed);
	return NULL;
}

bool viewing_lists_metrics(const struct viewing *viewing, const struct arguments *arguments)
{
	const char *asked = argument(arguments, OPT_METRIC);
	if (!asked || !str_eq(asked, "?"))
		return false;
	for (uint32_t metric = 0; metric < metric_count(&viewing->profile); metric++) {
		SCOPED_FREE char *name = text_safe(metric_name(&viewing->profile, metric));
		printf("  %s\n", name);
	}
	return true;
}

// Missing data must show in every report, even a quiet one.
static void loss_print(const struct profile *profile, const struct result *result,
		       struct console *console)
{
	uint64_t lost = json_get_count(profile->summary, "lost_samples");
	if (profile_is_partial(profile) || lost)
		console_note(console,
			     "warning: %s is %s, and %s samples are known to be lost; 'sonde "
			     "report summary' says why",
			     result->dir, profile_is_partial(profile) ? "partial" : "not whole",
			     text_count(lost).text);
}

// Most formats have no place to mark an estimate.
static void estimate_print(const struct profile *profile, uint32_t metric, struct console *console)
{
	const Pb__Profile *in = profile->table;
	double all = 0;
	double estimated = 0;
	size_t hits = metric_is_wait(profile, metric) ? in->n_hit_event : 0;
	for (size_t i = 0; i < hits; i++) {
		double weight = 1 + in->hit_event[i] == metric ? (double)in->hit_weight[i] : 0;
		all += weight;
		estimated += in->hit_estimated[i] ? weight : 0;
	}
	if (estimated > 0 && 100 * estimated >= all)
		console_note(console,
			     "%.0f%% of the result's %s is estimated from a sample of the waits; "
			     "'sonde report summary' says why",
			     100 * estimated / all, metric_name(profile, metric));
}

struct err *viewing_ask(struct viewing *viewing, const struct invocation *invocation,
			bool warns_of_loss)
{
	struct console *console = invocation->console;
	const char *dir = viewing->result.dir;
	TRY(query_choose_metric(&viewing->query, &viewing->profile,
				argument(invocation->arguments, OPT_METRIC)));
	if (warns_of_loss) {
		loss_print(&viewing->profile, &viewing->result, console);
		estimate_print(&viewing->profile, viewing->query.metric, console);
	}
	if (query_asks_for(&viewing->query, GROUP_RANK) && !profile_has_ranks(&viewing->profile))
		console_note(console,
			     "%s has no MPI ranks; -group-by host or process tells its parts apart",
			     dir);
	if (query_is_of_tasks(&viewing->query) && !viewing->profile.table->n_task_name)
		console_note(console,
			     "%s has no computing tasks, which are work on a GPU; 'sonde collect "
			     "gpu-offload' records them",
			     dir);
	if (query_asks_for(&viewing->query, GROUP_OBJECT) && viewing->query.metric == METRIC_CPU)
		console_note(console, "CPU time has no objects; the analyses threading and "
				      "memory-access find locks and mappings");
	return NULL;
}

void viewing_close(struct viewing *viewing)
{
	profile_deinit(&viewing->profile);
	result_close(&viewing->result);
	search_deinit(&viewing->search);
	query_deinit(&viewing->query);
}
