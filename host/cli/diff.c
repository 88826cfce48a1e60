// The action `diff`, which is also `report hotspots` with two results.
#include "host/cli/destination.h"
#include "host/cli/viewing.h"
#include "host/export/diff_flame.h"

#define NOISE_PERCENT 8
#define PERCENT_MAX 1e6
#define NAMED_REGRESSIONS 5

struct diff {
	struct viewing sides[SIDE_COUNT];
	struct comparison comparison;
};

static void diff_deinit(struct diff *diff)
{
	comparison_deinit(&diff->comparison);
	ARRAY_EACH(side, diff->sides)
		viewing_close(side);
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

static struct err *sides_open(struct diff *diff, const struct invocation *invocation)
{
	const struct str_vec *dirs = &invocation->arguments->values[OPT_RESULT_DIR];
	if (dirs->len != SIDE_COUNT)
		return err_new(ERR_USAGE, "a diff needs two results, not %zu; write -r BASE -r NEW",
			       dirs->len);
	for (enum side which = 0; which < SIDE_COUNT; which++) {
		struct viewing *side = &diff->sides[which];
		TRY(viewing_open(side, invocation, dirs->at[which]));
		if (!side->query.groups.len)
			VEC_PUSH(&side->query.groups, GROUP_FUNCTION);
	}
	return NULL;
}

static struct err *sides_compare(struct diff *diff, const struct invocation *invocation,
				 double drift)
{
	struct viewing *base = &diff->sides[SIDE_BASE];
	struct viewing *now = &diff->sides[SIDE_NEW];
	TRY(viewing_ask(base, invocation, true));
	TRY(viewing_ask(now, invocation, true));
	const char *metric = metric_name(&base->profile, base->query.metric);
	if (!str_eq(metric, metric_name(&now->profile, now->query.metric)))
		return err_new(ERR_FAILED,
			       "%s measures %s, and %s measures %s; choose one that both have with "
			       "-metric",
			       base->result.dir, metric, now->result.dir,
			       metric_name(&now->profile, now->query.metric));
	comparison_init(&diff->comparison,
			(const struct profile *[]){ &base->profile, &now->profile },
			(const struct query *[]){ &base->query, &now->query }, drift);
	// An empty run must not pass for a fast one.
	ARRAY_EACH(side, diff->sides)
		if (!side->profile.table->n_sample_stack && !side->profile.table->n_hit_event)
			return err_new(
				ERR_FAILED,
				"%s has no samples to compare; 'sonde report summary' says why",
				side->result.dir);
	if (!diff->comparison.rows.len)
		return err_new(ERR_FAILED,
			       "no sample of either result passes the filters; -group-by with a "
			       "filter's column lists its values");
	ARRAY_EACH(side, diff->sides) {
		const json_t *summary = side->profile.summary;
		if (json_get_count(summary, "exit_code") ||
		    json_is_null(json_object_get(summary, "exit_code")))
			console_note(invocation->console,
				     "%s may have done less work than the other: %s",
				     side->result.dir, json_get_text(summary, "stop_reason"));
	}
	return NULL;
}

static void row_describe(const struct compared *row, const struct comparison *comparison,
			 struct buf *out)
{
	for (size_t i = 0; i < row->labels.len; i++)
		buf_format(out, "%s%s", i ? " / " : "", row->labels.at[i]);
	buf_put_text(out, row->labels.len ? ": " : "the total: ");
	compared_describe(row, comparison, out);
}

// The verdict is an error, so that it shows with -q too.
static struct err *gate(const struct comparison *comparison, double share)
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

struct err *action_diff(struct invocation *invocation)
{
	const struct arguments *arguments = invocation->arguments;
	const char *format = argument(arguments, OPT_FORMAT);
	bool is_picture = format && str_eq(format, "svg");
	double drift = NOISE_PERCENT / 100.0;
	double limit = 0;
	SCOPED(diff_deinit) struct diff diff = { 0 };
	SCOPED(destination_close) struct destination destination = DESTINATION_INIT;
	struct report_request *request = &diff.sides[SIDE_NEW].request;
	struct output output = { .file = stdout };
	if (!is_picture)
		TRY(output_from_arguments(arguments, &output));
	TRY(share_read(arguments, OPT_NOISE, &drift));
	TRY(share_read(arguments, OPT_FAIL_ABOVE, &limit));
	TRY(sides_open(&diff, invocation));
	if (viewing_lists_metrics(&diff.sides[SIDE_NEW], arguments))
		return NULL;
	TRY(sides_compare(&diff, invocation, drift));
	TRY(destination_open(&destination, arguments, &output));
	request->output = output;
	if (is_picture)
		diff_flame_print(request, &diff.comparison, diff.sides[SIDE_BASE].result.dir);
	else
		TRY(diff_print(request, &diff.comparison, diff.sides[SIDE_BASE].result.dir));
	TRY(destination_finish(&destination));
	fflush(stdout);
	struct err *regression =
		argument(arguments, OPT_FAIL_ABOVE) ? gate(&diff.comparison, limit) : NULL;
	invocation->status = regression ? EXIT_REGRESSION : EXIT_DONE;
	return regression;
}
