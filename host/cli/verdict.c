#include "host/cli/verdict.h"

#include <inttypes.h>

#include "host/profile/query.h"
#include "host/summary/gpu_sheet.h"
#include "proto/workload.h"

// With fewer, chance alone could make the other function the hotter one.
#define SAMPLES_NEEDED 20
#define SEE_THE_LOG "the log has the whole result, with its warnings"

// What the profile has of the workload's functions.
struct findings {
	struct cost hot, mild;
	struct cost called; // of `hot`, with the right caller
};

void verdict_deinit(struct verdict *verdict)
{
	free(verdict->reason);
	free(verdict->remedy);
	free(verdict->evidence);
	str_vec_deinit(&verdict->notes);
}

void verdict_refuse(struct verdict *verdict, const char *message)
{
	const char *split = strstr(message, "; ");
	str_replace(&verdict->reason,
		    str_from(message, split ? (size_t)(split - message) : strlen(message)));
	str_replace(&verdict->remedy, str_dup(split ? split + 2 : SEE_THE_LOG));
}

static bool is_function(const struct profile *profile, const struct nodes *tree, size_t node,
			const char *name)
{
	return node && grouping_matches(profile, GROUP_FUNCTION, tree->at[node].subject, name);
}

static struct findings findings_gather(const struct profile *profile, const struct query *query)
{
	struct findings findings = { 0 };
	SCOPED_NODES struct nodes tree = { 0 };
	query_tree(profile, query, &tree);
	for (size_t i = 0; i < tree.len; i++) {
		const struct node *node = &tree.at[i];
		if (is_function(profile, &tree, i, WORKLOAD_MILD))
			cost_add(&findings.mild, &node->total);
		if (!is_function(profile, &tree, i, WORKLOAD_HOTSPOT))
			continue;
		cost_add(&findings.hot, &node->total);
		if (is_function(profile, &tree, node->parent, WORKLOAD_CALLER))
			cost_add(&findings.called, &node->total);
	}
	return findings;
}

static void evidence_add(struct verdict *verdict, char *more)
{
	SCOPED_FREE char *owned = more;
	str_replace(&verdict->evidence, verdict->evidence
						? str_format("%s; %s", verdict->evidence, owned)
						: str_dup(owned));
}

static struct err *hotspot_check(struct verdict *verdict, const struct profile *profile)
{
	SCOPED(query_deinit) struct query query = { 0 };
	TRY(query_choose_metric(&query, profile, NULL));
	struct findings found = findings_gather(profile, &query);
	uint64_t samples = found.hot.samples + found.mild.samples;
	if (samples < SAMPLES_NEEDED)
		return err_new(ERR_FAILED,
			       "only %" PRIu64 " of %" PRIu64 " samples were found in the "
			       "workload's functions; " SEE_THE_LOG,
			       samples, json_get_count(profile->summary, "samples"));
	double percent = 100 * (double)found.hot.weight /
			 MAX((double)found.hot.weight + (double)found.mild.weight, 1);
	if (percent <= 50)
		return err_new(ERR_FAILED,
			       "the known hotspot got %.0f%% of the workload's time, and not "
			       "%d%%; " SEE_THE_LOG,
			       percent, WORKLOAD_HOT_PERCENT);
	bool has_caller = 2 * found.called.samples > found.hot.samples;
	if (!has_caller)
		str_vec_add(&verdict->notes,
			    "the hotspot's caller did not come out, so stacks may be short on this "
			    "target; build programs with -fno-omit-frame-pointer");
	evidence_add(verdict,
		     str_format("hotspot found%s, at %.0f%% of %" PRIu64 " samples (expected %d%%)",
				has_caller ? " with its caller" : "", percent, samples,
				WORKLOAD_HOT_PERCENT));
	return NULL;
}

static struct err *event_check(struct verdict *verdict, const struct profile *profile,
			       const char *event)
{
	SCOPED(query_deinit) struct query query = { 0 };
	SCOPED_NODES struct nodes tree = { 0 };
	SCOPED(err_release) struct err *absent = metric_find(profile, event, &query.metric);
	if (!absent)
		query_tree(profile, &query, &tree);
	if (!tree.len || !tree.at[0].total.samples)
		return err_new(ERR_FAILED,
			       "the workload has %s, and the result has none; " SEE_THE_LOG, event);
	evidence_add(verdict, str_format("%s recorded", event));
	return NULL;
}

static struct err *metric_check(struct verdict *verdict, const struct profile *profile,
				const char *metric)
{
	const json_t *value = json_object_get(json_object_get(profile->summary, "metrics"), metric);
	const char *why = json_get_text(json_object_get(profile->summary, "unavailable"), metric);
	if (!json_is_number(value))
		return err_new(ERR_FAILED, "%s%s is unavailable%s%s",
			       verdict->runs ? "it runs, but " : "", metric, *why ? ": " : "", why);
	double number = json_number_value(value);
	evidence_add(verdict, str_format("%s %.*f", metric, number < 100 ? 2 : 0, number));
	return NULL;
}

// The workload is static, so it cannot give a device any work.
static struct err *devices_check(struct verdict *verdict, const struct analysis_check *check,
				 const json_t *summary)
{
	const json_t *ledger = json_object_get(summary, GPU_LEDGER);
	const json_t *gpus = json_object_get(ledger, "gpus");
	const json_t *drivers = check->opencl ? json_object_get(ledger, "opencl_drivers") : NULL;
	const char *why = json_get_text(json_object_get(summary, "unavailable"), GPU_UTILIZATION);
	bool is_blind = *why && !str_starts(why, GPU_UNUSED);
	size_t i;
	const json_t *row;
	if (!json_array_size(gpus) && !json_array_size(drivers) && check->opencl)
		return err_new(ERR_FAILED,
			       "it runs, but the target has no GPU, and no OpenCL driver "
			       "in " FACTS_OPENCL "; install one, such as pocl");
	if (is_blind && !check->opencl)
		return err_new(ERR_FAILED, "it runs, but " GPU_UTILIZATION " is unavailable: %s",
			       why);
	if (json_array_size(gpus))
		evidence_add(verdict, str_format("%zu GPU%s%s", json_array_size(gpus),
						 json_array_size(gpus) == 1 ? "" : "s",
						 *why ? "" : " read"));
	json_array_foreach(drivers, i, row)
		evidence_add(verdict, str_format("OpenCL driver %s", json_get_text(row, "name")));
	evidence_add(verdict, str_dup("no work was given to a device"));
	return NULL;
}

static struct err *judge(struct verdict *verdict, const struct analysis_check *check,
			 const struct profile *profile)
{
	const json_t *exit_code = json_object_get(profile->summary, "exit_code");
	if (!json_is_integer(exit_code) || json_integer_value(exit_code) != 0)
		return err_new(ERR_FAILED, "the workload did not run to its end (%s); " SEE_THE_LOG,
			       json_get_text(profile->summary, "stop_reason"));
	if (!str_eq(json_get_text(profile->summary, "status"), "complete"))
		return err_new(ERR_FAILED, "the result is partial; " SEE_THE_LOG);
	TRY(check->stacks ? hotspot_check(verdict, profile) : NULL);
	TRY(check->event ? event_check(verdict, profile, check->event) : NULL);
	TRY(check->metric ? metric_check(verdict, profile, check->metric) : NULL);
	verdict->runs = true;
	TRY(check->gpu ? devices_check(verdict, check, profile->summary) : NULL);
	return check->hardware_metric ? metric_check(verdict, profile, check->hardware_metric)
				      : NULL;
}

void verdict_judge(struct verdict *verdict, const struct analysis_check *check,
		   const struct profile *profile)
{
	size_t i;
	const json_t *warning;
	json_array_foreach(json_object_get(profile->summary, "warnings"), i, warning)
		if (json_is_string(warning))
			str_vec_add(&verdict->notes, json_string_value(warning));
	SCOPED(err_release) struct err *err = judge(verdict, check, profile);
	if (err)
		verdict_refuse(verdict, err->message);
}
