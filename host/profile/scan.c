#include "host/profile/scan.h"

#include "host/profile/mpi_calls.h"
#include "sonde/clock.h"

#define LOOK_AHEAD 32

enum verdict {
	UNDECIDED,
	PASSES,
	FAILS,
	PASSES_AS_WAIT,
};

// Columns whose value follows from one part of a subject, so that a verdict can be kept by that.
#define OF_LOCATION ((1U << GROUP_PROCESS) - 1)
#define OF_OTHERS (~0U << GROUP_CPU)
#define OF_THREAD (~(OF_LOCATION | OF_OTHERS))

void scan_init(struct scan *scan, const struct profile *profile, const struct query *query)
{
	unsigned columns = 0;
	for (size_t i = 0; i < query->filters.len; i++)
		columns |= 1U << query->filters.at[i].column;
	*scan = (struct scan){ profile, query, .filters_others = columns & OF_OTHERS };
	if (columns & OF_LOCATION)
		scan->locations = mem_zalloc(profile->table->n_location_outer, 1);
	if (columns & OF_THREAD)
		scan->threads = mem_zalloc(profile->table->n_thread_pid, 1);
	if (query_asks_for(query, GROUP_MPI_CALL))
		scan->calls = mpi_calls_by_stack(profile);
	scan->metrics = mem_zalloc(metric_count(profile), 1);
	for (uint32_t metric = 0; metric < metric_count(profile); metric++)
		scan->metrics[metric] = !query_weighs(query, profile, metric) ? FAILS
					: metric_is_wait(profile, metric)     ? PASSES_AS_WAIT
									      : PASSES;
	if (scan->metrics[METRIC_CPU] == FAILS)
		scan->sample = profile->table->n_sample_stack;
	if (profile->table->n_task_name && scan->metrics[metric_of_tasks(profile)] == FAILS)
		scan->task = profile->table->n_task_name;
}

void scan_deinit(struct scan *scan)
{
	free(scan->metrics);
	free(scan->locations);
	free(scan->threads);
	free(scan->calls);
	map_deinit(&scan->others);
}

static enum verdict judge(const struct scan *scan, unsigned columns, struct subject subject)
{
	struct tally tally = { 0 };
	for (size_t i = 0; i < scan->query->filters.len; i++) {
		const struct filter *filter = &scan->query->filters.at[i];
		if (columns >> filter->column & 1)
			tally_add(&tally, filter,
				  grouping_matches(scan->profile, filter->column, subject,
						   filter->value));
	}
	return tally_passes(tally) ? PASSES : FAILS;
}

static inline bool passes_by(const struct scan *scan, uint8_t *verdicts, uint32_t index,
			     unsigned columns, struct subject subject)
{
	if (verdicts && !verdicts[index])
		verdicts[index] = judge(scan, columns, subject);
	return !verdicts || verdicts[index] == PASSES;
}

static inline bool passes(struct scan *scan, struct subject subject)
{
	if (!passes_by(scan, scan->threads, subject.thread, OF_THREAD, subject) ||
	    !passes_by(scan, scan->locations, subject.location, OF_LOCATION, subject))
		return false;
	if (!scan->filters_others)
		return true;
	uint64_t first = (uint64_t)subject.call << 32 | subject.cpu;
	uint64_t second = subject.object;
	if (subject.task) {
		const Pb__Profile *in = scan->profile->table;
		first = (uint64_t)subject.call << 32 | in->task_queue[subject.task - 1];
		second = (1 + (uint64_t)in->task_name[subject.task - 1]) << 32 |
			 in->task_device[subject.task - 1];
	}
	struct map_slot *slot = map_claim(&scan->others, first, second);
	if (!slot->value)
		slot->value = judge(scan, OF_OTHERS, subject);
	return slot->value == PASSES;
}

static inline bool is_in_range(const struct query *query, uint64_t time_us)
{
	if (!query->ranges.len)
		return true;
	size_t begun = VEC_COUNT_UP_TO(&query->ranges, begin_ns, time_us * NS_PER_US);
	return begun && time_us * NS_PER_US < query->ranges.at[begun - 1].end_ns;
}

static void samples_take(struct scan *scan)
{
	// Copies, which the compiler need not read again after each store.
	const Pb__Profile table = *scan->profile->table;
	const struct query copy = *scan->query;
	const Pb__Profile *in = &table;
	const struct query *query = &copy;
	const uint32_t *calls = scan->calls;
	bool filters = query->filters.len;
	bool samples_only = query->samples_only || query->ranges.len;
	size_t i = scan->sample;
	size_t len = 0;
	for (; i < in->n_sample_stack && len < SCAN_BATCH; i++) {
		uint32_t stack = in->sample_stack[i];
		uint64_t time_us = in->sample_time_us[i];
		if (i + LOOK_AHEAD < in->n_sample_stack)
			__builtin_prefetch(&in->stack_location[in->sample_stack[i + LOOK_AHEAD]]);
		if (!is_in_range(query, time_us))
			continue;
		struct subject subject = { query_location(query, in, in->stack_location[stack]),
					   in->sample_thread[i], in->sample_cpu[i],
					   .call = calls ? calls[stack] : 0 };
		if (samples_only && subject.cpu == CPU_UNKNOWN &&
		    in->function_kind[in->location_function[subject.location]] ==
			    FUNCTION_UNSAMPLED)
			continue;
		if (!filters || passes(scan, subject))
			scan->batch[len++] = (struct entry){ subject, stack, METRIC_CPU, time_us,
							     in->sample_weight_ns[i] };
	}
	scan->sample = i;
	scan->len = len;
}

// False if the batch filled up before the last range.
static bool wait_clip(struct scan *scan, struct entry wait, uint64_t begin_ns)
{
	uint64_t end_ns = begin_ns + wait.weight;
	for (; scan->range < scan->query->ranges.len; scan->range++) {
		struct time_range range = scan->query->ranges.at[scan->range];
		if (scan->len == SCAN_BATCH)
			return false;
		range = (struct time_range){ MAX(range.begin_ns, begin_ns),
					     MIN(range.end_ns, end_ns) };
		wait.time_us = range.begin_ns / NS_PER_US;
		wait.weight = range.end_ns - range.begin_ns;
		if (range.begin_ns < range.end_ns)
			scan->batch[scan->len++] = wait;
	}
	scan->range = 0;
	return true;
}

static void hits_take(struct scan *scan)
{
	const Pb__Profile *in = scan->profile->table;
	const struct query *query = scan->query;
	for (; scan->hit < in->n_hit_event && scan->len < SCAN_BATCH; scan->hit++) {
		size_t i = scan->hit;
		uint32_t metric = 1 + in->hit_event[i];
		uint32_t stack = in->hit_stack[i];
		if (scan->metrics[metric] == FAILS)
			continue;
		struct entry hit = { { query_location(query, in, in->stack_location[stack]),
				       in->hit_thread[i], in->hit_cpu[i], in->hit_object[i],
				       .call = scan->calls ? scan->calls[stack] : 0 },
				     stack,
				     metric,
				     in->hit_time_us[i],
				     in->hit_weight[i],
				     in->hit_estimated[i] };
		if (!passes(scan, hit.subject))
			continue;
		if (scan->metrics[metric] == PASSES_AS_WAIT && query->ranges.len) {
			if (!wait_clip(scan, hit, hit.time_us * NS_PER_US))
				return;
		} else if (is_in_range(query, hit.time_us)) {
			scan->batch[scan->len++] = hit;
		}
	}
}

static void tasks_take(struct scan *scan)
{
	const Pb__Profile *in = scan->profile->table;
	const struct query *query = scan->query;
	for (; scan->task < in->n_task_name && scan->len < SCAN_BATCH; scan->task++) {
		size_t i = scan->task;
		uint32_t stack = in->task_stack[i];
		struct entry task = { { query_location(query, in, in->stack_location[stack]),
					in->task_thread[i], CPU_UNKNOWN, .task = 1 + (uint32_t)i,
					.call = scan->calls ? scan->calls[stack] : 0 },
				      stack,
				      metric_of_tasks(scan->profile),
				      in->task_start_ns[i] / NS_PER_US,
				      task_length_ns(in, i) };
		if (!passes(scan, task.subject))
			continue;
		if (task.weight && query->ranges.len) {
			if (!wait_clip(scan, task, in->task_start_ns[i]))
				return;
		} else if (is_in_range(query, task.time_us)) {
			scan->batch[scan->len++] = task;
		}
	}
}

bool scan_refill(struct scan *scan)
{
	scan->at = 0;
	samples_take(scan);
	hits_take(scan);
	tasks_take(scan);
	for (size_t i = 0; scan->query->whole_threads && i < scan->len; i++)
		scan->batch[i].subject.thread =
			scan->profile->table->thread_track[scan->batch[i].subject.thread];
	return scan->len > 0;
}
