#include "host/summary/event_counts.h"

#include "host/pmu/planner.h"
#include "sonde/clock.h"

// An event that took turns must have had this much of the run, or its count is a guess.
#define COVERAGE_MIN 0.05
#define TURNS_MIN_NS (20 * NS_PER_MS)
// Events are started one after the other.
#define COVERAGE_WHOLE 0.995
#define PROBLEM_MAX_BYTES 200

static char *problem_of(const struct event_count *count, const Pb__Counts__Part *part)
{
	if (!part)
		return str_dup("the raw data has no counts, as it ends too early; collect again");
	SCOPED_FREE char *refusal =
		str_from(part->problem.data, MIN(part->problem.len, PROBLEM_MAX_BYTES));
	if (part->problem.len)
		return str_format(
			"the event %s was not counted: %s%s", count->name, refusal,
			strstr(refusal, "; ")
				? ""
				: "; a newer kernel may take it, outside a virtual machine");
	if (!part->enabled_ns)
		return str_dup("nothing ran while the events were on; collect while there is work");
	if (!part->running_ns)
		return str_dup("its events never got a counter; end other profilers on the target, "
			       "or run 'sudo sysctl kernel.nmi_watchdog=0' there to free one");
	if (count->coverage < COVERAGE_MIN)
		return str_dup("its events had a counter for under 5% of the time; take fewer "
			       "events, and end other profilers on the target");
	if (count->coverage < 1 && part->running_ns < TURNS_MIN_NS)
		return str_dup("its events took turns on the counters, and got less than 20 ms; "
			       "profile a longer run");
	return NULL;
}

static void count_settle(struct event_count *count, const Pb__Counts__Part *part, uint64_t raw)
{
	count->raw = raw;
	count->enabled_ns = part->enabled_ns;
	count->opened = !part->problem.len;
	count->coverage = (double)part->running_ns / (double)MAX(part->enabled_ns, 1);
	count->value = part->running_ns ? (double)raw / MIN(MAX(count->coverage, 1e-9), 1) : 0;
	if (count->coverage >= COVERAGE_WHOLE)
		count->coverage = 1;
	str_replace(&count->problem, problem_of(count, part));
}

void event_counts_init(struct event_counts *counts, const Pb__Plan *plan, const Pb__Counts *record)
{
	SCOPED_FREE size_t *firsts = mem_zalloc(plan->n_groups, sizeof(*firsts));
	*counts = (struct event_counts){ 0 };
	for (size_t i = 0; i < plan->n_groups; i++) {
		const Pb__Group *group = plan->groups[i];
		firsts[i] = counts->len;
		for (size_t j = 0; j < group->n_events && counts->len < (size_t)2 * PLAN_MAX_EVENTS;
		     j++)
			VEC_PUSH(counts, { pb_to_text(group->events[j]->name), group,
					   group->events[j], .problem = problem_of(NULL, NULL) });
	}
	for (size_t i = 0; record && i < record->n_parts; i++) {
		const Pb__Counts__Part *part = record->parts[i];
		for (size_t j = 0; j < part->n_events && part->group < plan->n_groups; j++) {
			size_t at = firsts[part->group] + part->events[j];
			if (part->events[j] < plan->groups[part->group]->n_events &&
			    at < counts->len)
				count_settle(&counts->at[at], part,
					     j < part->n_values ? part->values[j] : 0);
		}
	}
}

void event_counts_deinit(struct event_counts *counts)
{
	for (size_t i = 0; i < counts->len; i++) {
		free(counts->at[i].name);
		free(counts->at[i].problem);
	}
	VEC_FREE(counts);
}

const struct event_count *event_counts_find(const struct event_counts *counts, const char *name)
{
	for (size_t i = 0; i < counts->len; i++)
		if (str_eq(counts->at[i].name, name))
			return &counts->at[i];
	return NULL;
}
