#include "host/replay/device_clock.h"

#include "host/base/sort.h"

#define NS_A_DRIFTED_NS 10000 // 100 ppm

static int64_t bounded(uint64_t difference)
{
	int64_t most = (int64_t)DEVICE_SPAN_MAX_NS;
	return MAX(MIN((int64_t)difference, most), -most);
}

// `gains[i]` is what the neighbours add to a task's own bound, in fractions of a nanosecond.
static void gain_lend(const struct device_task *tasks, double *gains, size_t from, size_t to)
{
	double apart_ns = (double)bounded(tasks[MAX(from, to)].launched_ns -
					  tasks[MIN(from, to)].launched_ns);
	double gain = gains[from] + (double)bounded(tasks[from].skew_ns - tasks[to].skew_ns) -
		      apart_ns / NS_A_DRIFTED_NS;
	double most = (double)bounded(tasks[to].latest_ns - tasks[to].launched_ns -
				      tasks[to].wait_ns + tasks[to].wait_ns / NS_A_DRIFTED_NS);
	gains[to] = MAX(gains[to], MIN(gain, most));
}

void device_clock_place(struct device_task_vec *tasks, uint64_t *starts_ns)
{
	SCOPED_FREE double *gains = mem_zalloc(tasks->len, sizeof(*gains));
	VEC_SORT_BY_KEY(tasks);
	for (size_t i = 1; i < tasks->len; i++)
		gain_lend(tasks->at, gains, i - 1, i);
	for (size_t i = tasks->len; i-- > 1;)
		gain_lend(tasks->at, gains, i, i - 1);
	for (size_t i = 0; i < tasks->len; i++) {
		// It may have waited long, so the offset is that of the last launch before its
		// start.
		const struct device_task *task = &tasks->at[i];
		uint64_t earliest_ns = task->launched_ns + task->wait_ns;
		size_t near = VEC_COUNT_UP_TO(tasks, launched_ns, earliest_ns) - 1;
		int64_t start_ns = (int64_t)earliest_ns + (int64_t)gains[near] +
				   bounded(tasks->at[near].skew_ns - task->skew_ns);
		start_ns = MIN(start_ns, (int64_t)task->latest_ns);
		starts_ns[task->row] = (uint64_t)MAX(start_ns, (int64_t)task->launched_ns);
	}
}
