// The action `diff`, which is also `report hotspots` with two results.
#include "host/cli/destination.h"
#include "host/cli/viewing.h"
#include "host/export/diff_flame.h"
#include "host/report/diff_ends.h"

#define NOISE_PERCENT 8
#define PERCENT_MAX 1e6
#define RUNS_MAX 100

struct diff {
	struct viewing *runs[SIDE_COUNT];
	size_t counts[SIDE_COUNT];
	struct comparison comparison;
};

static void diff_deinit(struct diff *diff)
{
	comparison_deinit(&diff->comparison);
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		for (size_t i = 0; i < diff->counts[side]; i++)
			viewing_close(&diff->runs[side][i]);
		free(diff->runs[side]);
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

// A side of several folders is several runs, unless they are the parts of one job.
static struct err *side_open(struct diff *diff, const struct invocation *invocation, enum side side)
{
	const char *value = invocation->arguments->values[OPT_RESULT_DIR].at[side];
	SCOPED(str_vec_deinit) struct str_vec dirs = { 0 };
	viewing_dirs_add(&dirs, value);
	size_t each = viewing_is_one_job(&dirs) ? dirs.len : 1;
	if (dirs.len > RUNS_MAX * each)
		return err_new(ERR_USAGE, "'%s' names %zu results; compare at most %d on a side",
			       value, dirs.len, RUNS_MAX);
	diff->runs[side] = mem_zalloc(dirs.len, sizeof(struct viewing));
	for (size_t i = 0; i < dirs.len; i += each) {
		struct viewing *run = &diff->runs[side][diff->counts[side]++];
		TRY(viewing_open(run, invocation, &(struct str_vec){ dirs.at + i, each }));
		if (!run->query.groups.len)
			VEC_PUSH(&run->query.groups, GROUP_FUNCTION);
	}
	return NULL;
}

// An empty run must not pass for a fast one.
static struct err *run_check(struct viewing *run, const struct viewing *first,
			     const struct invocation *invocation)
{
	TRY(viewing_ask(run, invocation, true));
	if (!run->profile.table->n_sample_stack && !run->profile.table->n_hit_event &&
	    !run->profile.table->n_task_name)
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
	const json_t *summary = run->profile.summary;
	if (str_eq(json_get_text(summary, "stopped_by"), "exit") &&
	    json_is_null(json_object_get(summary, "exit_code")))
		console_note(
			invocation->console,
			"warning: the process of %s ended, and only its parent knows whether it "
			"crashed; launch it with sonde to have that checked",
			run->result.dir);
	return NULL;
}

static struct err *sides_compare(struct diff *diff, const struct invocation *invocation,
				 double drift)
{
	struct run_end ends[SIDE_COUNT * RUNS_MAX];
	size_t count = 0;
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		for (size_t i = 0; i < diff->counts[side]; i++) {
			struct viewing *run = &diff->runs[side][i];
			TRY(run_check(run, diff->runs[SIDE_BASE], invocation));
			ends[count++] = (struct run_end){ run->result.dir, run->profile.summary };
			comparison_add(&diff->comparison, side, &run->profile, &run->query,
				       &diff->runs[!side]->profile);
		}
	}
	diff->comparison.mismatch = diff_ends_mismatch(ends, count);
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
		if (diff->counts[side] > 1)
			buf_format(&heading, " (mean of %zu)", diff->counts[side]);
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

// `report hotspots` merges two folders of one job, where it compares any others.
static bool is_merge(const struct arguments *arguments)
{
	SCOPED(str_vec_deinit) struct str_vec dirs = { 0 };
	viewing_dirs(arguments, &dirs);
	return arguments->subject && dirs.len > 1 && viewing_is_one_job(&dirs);
}

struct err *action_diff(struct invocation *invocation)
{
	const struct arguments *arguments = invocation->arguments;
	if (is_merge(arguments))
		return action_report(invocation);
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
	bool is_gate = argument(arguments, OPT_FAIL_ABOVE);
	struct err *regression = is_gate ? diff_gate(&diff.comparison, limit) : NULL;
	if (diff.comparison.mismatch && !is_gate)
		console_note(invocation->console, "warning: no verdicts, since %s",
			     diff.comparison.mismatch);
	else if (!regression && diff_caveat(&diff.comparison))
		console_note(invocation->console, "%s", diff_caveat(&diff.comparison));
	invocation->status = regression ? EXIT_REGRESSION : EXIT_DONE;
	return regression;
}
