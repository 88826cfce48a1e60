// The action `diff`, which is also `report hotspots` with two results.
#include <glob.h>

#include "host/cli/destination.h"
#include "host/cli/viewing.h"
#include "host/export/diff_flame.h"

#define NOISE_PERCENT 8
#define PERCENT_MAX 1e6
#define RUNS_MAX 100

struct diff {
	struct str_vec dirs[SIDE_COUNT];
	struct viewing *runs[SIDE_COUNT]; // one for each of those
	struct comparison comparison;
};

static void diff_deinit(struct diff *diff)
{
	comparison_deinit(&diff->comparison);
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		for (size_t i = 0; diff->runs[side] && i < diff->dirs[side].len; i++)
			viewing_close(&diff->runs[side][i]);
		free(diff->runs[side]);
		str_vec_deinit(&diff->dirs[side]);
	}
}

static struct err *share_read(const struct arguments *arguments, enum option option, double *share)
{
	const char *text = argument(arguments, option);
	if (!text)
		return NULL;
	char *end;
	double percent = strtod(text, &end);
	if (end == text || (*end && !str_eq(end, "%")) || !(percent >= 0 && percent <= PERCENT_MAX))
		return err_new(ERR_USAGE, "-%s cannot be '%s'; give a percentage, like 10",
			       option_table[option].name, text);
	*share = percent / 100;
	return NULL;
}

// A side is one result, or several: a list between commas, or a pattern like 'base*'.
static void dirs_expand(struct str_vec *dirs, const char *value)
{
	SCOPED(str_vec_deinit) struct str_vec patterns = { 0 };
	if (access(value, F_OK) != 0)
		str_vec_split(&patterns, value, ",");
	for (size_t i = 0; i < patterns.len; i++) {
		glob_t found;
		if (glob(patterns.at[i], GLOB_NOCHECK, NULL, &found) != 0)
			mem_exhausted();
		for (size_t path = 0; path < found.gl_pathc; path++)
			if (!str_vec_has(dirs, found.gl_pathv[path]))
				str_vec_add(dirs, found.gl_pathv[path]);
		globfree(&found);
	}
	if (!dirs->len)
		str_vec_add(dirs, value);
}

static struct err *side_open(struct diff *diff, const struct invocation *invocation, enum side side)
{
	const char *value = invocation->arguments->values[OPT_RESULT_DIR].at[side];
	struct str_vec *dirs = &diff->dirs[side];
	dirs_expand(dirs, value);
	if (dirs->len > RUNS_MAX)
		return err_new(ERR_USAGE, "'%s' names %zu results; compare at most %d on a side",
			       value, dirs->len, RUNS_MAX);
	diff->runs[side] = mem_zalloc(dirs->len, sizeof(struct viewing));
	for (size_t i = 0; i < dirs->len; i++) {
		struct viewing *run = &diff->runs[side][i];
		TRY(viewing_open(run, invocation, dirs->at[i]));
		if (!run->query.groups.len)
			VEC_PUSH(&run->query.groups, GROUP_FUNCTION);
	}
	return NULL;
}

// An empty or broken run must not pass for a fast one.
static struct err *run_check(struct viewing *run, const struct viewing *first,
			     const struct invocation *invocation)
{
	const json_t *summary = run->profile.summary;
	TRY(viewing_ask(run, invocation, true));
	if (!run->profile.table->n_sample_stack && !run->profile.table->n_hit_event)
		return err_new(ERR_FAILED,
			       "%s has no samples to compare; 'sonde report summary' says why",
			       run->result.dir);
	const char *metric = metric_name(&run->profile, run->query.metric);
	const char *wanted = metric_name(&first->profile, first->query.metric);
	if (!str_eq(metric, wanted))
		return err_new(ERR_FAILED,
			       "%s measures %s, and %s measures %s; choose one that both have with "
			       "-metric",
			       first->result.dir, wanted, run->result.dir, metric);
	if (json_get_count(summary, "exit_code") ||
	    json_is_null(json_object_get(summary, "exit_code")))
		console_note(invocation->console, "%s may have done other work than the rest: %s",
			     run->result.dir, json_get_text(summary, "stop_reason"));
	return NULL;
}

static struct err *sides_compare(struct diff *diff, const struct invocation *invocation,
				 double drift)
{
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		for (size_t i = 0; i < diff->dirs[side].len; i++) {
			struct viewing *run = &diff->runs[side][i];
			TRY(run_check(run, diff->runs[SIDE_BASE], invocation));
			comparison_add(&diff->comparison, side, &run->profile, &run->query,
				       &diff->runs[!side]->profile);
		}
	}
	comparison_settle(&diff->comparison, drift);
	if (!diff->comparison.rows.len)
		return err_new(ERR_FAILED,
			       "no sample of either result passes the filters; -group-by with a "
			       "filter's column lists its values");
	return NULL;
}

static struct err *diff_write(struct diff *diff, const struct arguments *arguments,
			      struct output output, bool is_picture)
{
	SCOPED(destination_close) struct destination destination = DESTINATION_INIT;
	SCOPED_BUF struct buf heading = { 0 };
	struct report_request *request = &diff->runs[SIDE_NEW]->request;
	buf_put_text(&heading, metric_title(request->profile, request->query->metric));
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		buf_format(&heading, " %s %s", side ? "to" : "from",
			   arguments->values[OPT_RESULT_DIR].at[side]);
		if (diff->dirs[side].len > 1)
			buf_format(&heading, " (mean of %zu)", diff->dirs[side].len);
	}
	TRY(destination_open(&destination, arguments, &output));
	request->output = output;
	if (is_picture)
		diff_flame_print(request, &diff->comparison, buf_text(&heading));
	else
		TRY(diff_print(request, &diff->comparison, buf_text(&heading)));
	fflush(stdout);
	return destination_finish(&destination);
}

struct err *action_diff(struct invocation *invocation)
{
	const struct arguments *arguments = invocation->arguments;
	const char *format = argument(arguments, OPT_FORMAT);
	bool is_picture = format && str_eq(format, "svg");
	double drift = NOISE_PERCENT / 100.0;
	double limit = 0;
	SCOPED(diff_deinit) struct diff diff = { 0 };
	struct output output = { .file = stdout };
	if (!is_picture)
		TRY(output_from_arguments(arguments, &output));
	TRY(share_read(arguments, OPT_NOISE, &drift));
	TRY(share_read(arguments, OPT_FAIL_ABOVE, &limit));
	if (arguments->values[OPT_RESULT_DIR].len != SIDE_COUNT)
		return err_new(ERR_USAGE, "a diff needs two results, not %zu; write -r BASE -r NEW",
			       arguments->values[OPT_RESULT_DIR].len);
	TRY(side_open(&diff, invocation, SIDE_BASE));
	TRY(side_open(&diff, invocation, SIDE_NEW));
	if (viewing_lists_metrics(diff.runs[SIDE_NEW], arguments))
		return NULL;
	TRY(sides_compare(&diff, invocation, drift));
	TRY(diff_write(&diff, arguments, output, is_picture));
	if (diff_is_general(&diff.comparison) && !argument(arguments, OPT_NOISE))
		console_note(
			invocation->console,
			"nearly everything changed alike, as it also does on a busier machine; "
			"to tell, give several runs a side: -r 'base*' -r 'new*'");
	struct err *regression =
		argument(arguments, OPT_FAIL_ABOVE) ? diff_gate(&diff.comparison, limit) : NULL;
	invocation->status = regression ? EXIT_REGRESSION : EXIT_DONE;
	return regression;
}
