// The query engine against plain sums over random profiles, and the coverage of diff's intervals.
#include <math.h>

#include "host/profile/builder.h"
#include "host/profile/imbalance.h"
#include "host/profile/interval.h"
#include "host/profile/row_index.h"
#include "tests/support/unit.h"

#define RUN_US 10000
#define FUNCTIONS 6
#define RANKS 4
#define METRIC_TASKS 3

static void tasks_invent(struct builder *builder, uint64_t *seed)
{
	builder_device(builder, "card", "", true);
	builder_device(builder, "card", "", true);
	for (size_t left = 1 + random_below(seed, 600); left; left--) {
		struct task task = { builder_string(builder,
						    random_below(seed, 2) ? "add" : "copy") };
		task.device = random_below(seed, 2);
		task.queue = random_below(seed, 2);
		task.thread = random_below(seed, FUNCTIONS);
		task.stack = 1 + random_below(seed, 59);
		task.start_ns = random_below(seed, RUN_US * UINT64_C(1000));
		task.end_ns = task.start_ns + random_below(seed, RUN_US * UINT64_C(1000));
		builder_task(builder, &task);
	}
}

static void profile_invent(struct profile *profile, uint64_t *seed)
{
	SCOPED(builder_deinit) struct builder builder;
	builder_init(&builder);
	for (uint32_t i = 0; i < FUNCTIONS; i++) {
		char name[] = { (char)('a' + i), 0 };
		uint32_t module = i < 2 ? builder_module(&builder, name, name, "") : 1 + i % 2;
		builder_function(&builder, &(struct function_info){ name, name, .module = module });
		builder_thread(&builder, 1 + i / 2 % 2, 1 + i, name, "process");
		if (i % 2)
			builder_stream(&builder,
				       &(struct stream_info){ i < 4 ? "here" : "there", i, i / 2 });
	}
	for (uint32_t i = 1; i < 20; i++)
		builder_location(&builder, 1 + random_below(seed, FUNCTIONS), "file", i % 7, i,
				 i % 3 ? 0 : random_below(seed, i));
	while (builder.stack_parent.len < 60)
		builder_stack(&builder, random_below(seed, builder.stack_parent.len),
			      1 + random_below(seed, 19));
	builder_event(&builder, EVENT_WAIT, EVENT_UNIT_NS);
	builder_event(&builder, "cycles", EVENT_UNIT_COUNT);
	for (size_t left = random_below(seed, 1500); left; left--) {
		struct hit hit = { random_below(seed, 3), 1 + random_below(seed, 59),
				   random_below(seed, FUNCTIONS), random_below(seed, 3) };
		hit.object = builder_string(&builder, random_below(seed, 2) ? "lock" : "");
		hit.time_us = random_below(seed, RUN_US);
		hit.weight = 1 + random_below(seed, RUN_US * UINT64_C(1000));
		if (hit.event < 2)
			builder_hit(&builder, &hit);
		else
			builder_sample(&builder, hit.stack, hit.thread, hit.cpu, hit.time_us,
				       hit.weight);
	}
	tasks_invent(&builder, seed);
	builder_stream(&builder, &(struct stream_info){ "there", FUNCTIONS, RANKS - 1 }); // idle
	SCOPED_BUF struct buf packed = { 0 };
	SCOPED_JSON json_t *summary = json_object();
	builder_drain(&builder, summary, &packed);
	assert_true(profile_adopt(profile, &packed));
}

static void query_invent(struct query *query, uint64_t *seed)
{
	static const char *const filters[] = { "function!=a", "module=b",   "thread!=2",
					       "cpuid=1",     "rank=0,2-3", "computing-task!=add" };
	static const char *const ranges[] = { ":0.002", "0.001:0.003", "0.005:0.006", "0.009:" };
	*query =
		(struct query){ .metric = random_below(seed, 4), .breadth = random_below(seed, 3) };
	query->no_inlines = random_below(seed, 2);
	for (size_t left = random_below(seed, 4); left; left--)
		assert_null(
			query_add_groups(query, grouping_name(random_below(seed, GROUPING_COUNT))));
	for (size_t i = 0; i < ARRAY_LEN(filters); i++)
		if (!random_below(seed, 5))
			assert_null(query_add_filter(query, filters[i]));
	for (size_t i = 0; i < ARRAY_LEN(ranges); i++) {
		if (!random_below(seed, 3))
			assert_null(query_add_range(query, ranges[i]));
	}
}

static size_t entry_count(const Pb__Profile *in, uint32_t metric)
{
	return metric == METRIC_TASKS ? in->n_task_name
	       : metric		      ? in->n_hit_event
				      : in->n_sample_stack;
}

// A sample, a hit or a task, with its time in `ns`. It weighs nothing if it is of another event.
static uint64_t entry_read(const Pb__Profile *in, uint32_t metric, size_t i,
			   struct subject *subject, uint64_t *ns)
{
	if (metric == METRIC_TASKS) {
		*subject =
			(struct subject){ in->stack_location[in->task_stack[i]], in->task_thread[i],
					  CPU_UNKNOWN, .task = 1 + (uint32_t)i };
		*ns = in->task_start_ns[i];
		return in->task_end_ns[i] - *ns;
	}
	if (metric == METRIC_CPU) {
		*subject = (struct subject){ in->stack_location[in->sample_stack[i]],
					     in->sample_thread[i], in->sample_cpu[i] };
		*ns = in->sample_time_us[i] * 1000;
		return in->sample_weight_ns[i];
	}
	*subject = (struct subject){ in->stack_location[in->hit_stack[i]], in->hit_thread[i],
				     in->hit_cpu[i], in->hit_object[i] };
	*ns = in->hit_time_us[i] * 1000;
	return in->hit_event[i] + 1 == metric ? in->hit_weight[i] : 0;
}

// What one entry is to add to its row, and which that is.
static uint64_t weight_expected(const struct profile *profile, const struct query *query, size_t i,
				struct subject *subject)
{
	const Pb__Profile *in = profile->table;
	uint64_t ns;
	uint64_t weight = entry_read(in, query->metric, i, subject, &ns);
	while (query->no_inlines && in->location_outer[subject->location])
		subject->location = in->location_outer[subject->location];
	for (size_t at = 0; at < query->filters.len; at++) {
		const struct filter *filter = &query->filters.at[at];
		if (grouping_matches(profile, filter->column, *subject, filter->value) ==
		    filter->negated)
			return 0;
	}
	uint64_t sum = query->ranges.len ? 0 : weight;
	for (size_t at = 0; at < query->ranges.len; at++) {
		uint64_t from = MAX(ns, query->ranges.at[at].begin_ns);
		uint64_t to = MIN(ns + weight, query->ranges.at[at].end_ns);
		if (query->metric == 1 || query->metric == METRIC_TASKS)
			sum += to - MIN(from, to);
		else if (from == ns && ns < to)
			sum += weight;
	}
	return sum;
}

static void tree_check(const struct nodes *tree, uint64_t total)
{
	SCOPED_FREE uint64_t *below = mem_zalloc(tree->len, sizeof(*below));
	SCOPED_FREE uint64_t *later = mem_zalloc(tree->len, sizeof(*later)); // the next sibling's
	for (size_t i = tree->len; i-- > 1;) {
		const struct node *node = &tree->at[i];
		assert_true(node->parent < i && node->depth <= tree->at[i - 1].depth + 1);
		assert_int_equal(node->total.weight, node->self.weight + below[i]);
		assert_true(node->total.weight >= later[node->parent]);
		later[node->parent] = node->total.weight;
		below[node->parent] += node->total.weight;
	}
	assert_int_equal(below[0], total);
}

static void lists_and_trees_equal_plain_sums(void **state)
{
	(void)state;
	for (uint64_t round = 0, seed = 1; round < 300; round++) {
		SCOPED(profile_deinit) struct profile profile;
		SCOPED(query_deinit) struct query query;
		SCOPED_NODES struct nodes rows = { 0 };
		SCOPED_NODES struct nodes tree = { 0 };
		SCOPED(row_index_deinit) struct row_index index;
		profile_invent(&profile, &seed);
		query_invent(&query, &seed);
		query_list(&profile, &query, &rows);
		query_tree(&profile, &query, &tree);
		row_index_init(&index, &profile, &query, &rows, rows.len);
		SCOPED_FREE uint64_t *sums = mem_zalloc(rows.len, sizeof(*sums));
		uint64_t total = 0;
		for (size_t i = 0; i < entry_count(profile.table, query.metric); i++) {
			struct subject subject;
			uint64_t weight = weight_expected(&profile, &query, i, &subject);
			if (weight)
				sums[row_index_find(&index, subject)] += weight;
			total += weight;
		}
		for (size_t row = 0; row < rows.len; row++) {
			assert_int_equal(rows.at[row].self.weight, sums[row]);
			assert_true(!row || sums[row] <= sums[row - 1]);
		}
		tree_check(&tree, total);
	}
}

static void spread_check(const struct profile *profile, const struct query *query,
			 const struct members *members, const struct spread *spread)
{
	struct query rows = imbalance_row_query(query);
	struct row_key wanted = row_key_of(profile, &rows, spread->subject);
	uint64_t sums[RANKS] = { 0 };
	uint64_t all = 0;
	for (size_t i = 0; i < entry_count(profile->table, query->metric); i++) {
		struct subject subject;
		uint64_t weight = weight_expected(profile, query, i, &subject);
		struct row_key key = row_key_of(profile, &rows, subject);
		if (!weight || key.first != wanted.first || key.second != wanted.second)
			continue;
		sums[members->of_stream[subject_stream(profile, subject)]] += weight;
		all += weight;
	}
	VEC_FREE(&rows.groups);
	assert_int_equal(spread->sum, all);
	assert_int_equal(spread->min, sums[spread->lowest]);
	assert_int_equal(spread->max, sums[spread->highest]);
	for (size_t member = 0; member < members->streams.len; member++)
		assert_in_range(sums[member], spread->min, spread->max);
}

static void spreads_equal_plain_sums(void **state)
{
	(void)state;
	size_t checked = 0;
	for (uint64_t round = 0, seed = 2; round < 60; round++) {
		SCOPED(profile_deinit) struct profile profile;
		SCOPED(query_deinit) struct query query;
		SCOPED(imbalance_deinit) struct imbalance imbalance;
		profile_invent(&profile, &seed);
		query_invent(&query, &seed);
		imbalance_init(&imbalance, &profile, &query, SPREAD_BY_GROUPS);
		bool by_host =
			query_groups_by(&query, GROUP_HOST) && !query_groups_by(&query, GROUP_RANK);
		assert_int_equal(imbalance.members.streams.len,
				 by_host ? 2 : RANKS - query_filters_by(&query, GROUP_RANK));
		for (size_t row = 0; row < MIN(imbalance.rows.len, 8); row++, checked++)
			spread_check(&profile, &query, &imbalance.members, &imbalance.rows.at[row]);
	}
	assert_true(checked > 100);
}

static struct estimate poisson(uint64_t *seed, double mean)
{
	struct estimate count = { 0 };
	while ((mean += log(((double)random_below(seed, 1U << 30) + 1) / (1U << 30))) > 0)
		count.variance = ++count.value;
	return count;
}

static void intervals_hold_the_true_ratio(void **state)
{
	static const double means[] = { 1, 8, 300 };
	uint64_t seed = 2;
	size_t misses = 0;
	(void)state;
	ARRAY_EACH(mean, means) {
		for (size_t round = 0; round < 2000; round++) {
			struct estimate base = poisson(&seed, *mean);
			struct interval ratio = interval_of_ratio(base, poisson(&seed, 1.5 * *mean),
								  tolerance_for(1, 0));
			misses += !(ratio.low <= 1.5 && 1.5 <= ratio.high);
		}
	}
	assert_in_range(misses, 15, 90); // 1% would be 60
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lists_and_trees_equal_plain_sums),
		cmocka_unit_test(spreads_equal_plain_sums),
		cmocka_unit_test(intervals_hold_the_true_ratio),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
