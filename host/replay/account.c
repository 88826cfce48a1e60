#include "host/replay/account.h"

// Each task leaves part of a period unsampled on each CPU, and a late timer skips a beat.
#define TOLERANCE_PERCENT 2
#define TOLERANCE_PERIODS 3

// An event on a CPU finds a task there by chance, so three standard deviations are no gap.
static uint64_t chance_periods(const Pb__Begin *begin, uint64_t samples)
{
	uint64_t root = 0;
	while (begin->reach == PB__REACH__REACH_CPUS && root * root < samples)
		root++;
	return 3 * root;
}

// Counts are of all tasks together, so they belong to one process only if there was no other.
static uint32_t thread_for_all(struct builder *builder)
{
	bool one_process = builder->thread_pid.len > 0;
	for (size_t i = 1; i < builder->thread_pid.len; i++)
		one_process &= builder->thread_pid.at[i] == builder->thread_pid.at[0];
	if (!one_process)
		return builder_thread(builder, 0, 0, "[all threads]", "[all processes]");
	SCOPED_FREE char *process =
		str_dup(builder_text(builder, VEC_LAST(&builder->thread_process)));
	return builder_thread(builder, builder->thread_pid.at[0], 0, "[all threads]", process);
}

static void row_add(struct modules *modules, const char *name, const char *module, uint64_t ns)
{
	struct builder *builder = modules->builder;
	if (ns)
		builder_sample(
			builder,
			builder_stack(builder, 0,
				      modules_marker(modules, name, module, FUNCTION_UNSAMPLED)),
			thread_for_all(builder), CPU_UNKNOWN, 0, ns);
}

struct account account_settle(const struct stream *stream, const struct tally *tally,
			      struct modules *modules)
{
	const Pb__Counters *counters = stream->counters;
	struct account account = { .lost_samples = tally->undecodable,
				   .total_ns = tally->sampled_ns };
	if (!counters)
		return account;
	account.lost_samples = MAX(tally->undecodable,
				   counters->samples - MIN(counters->samples, tally->samples)) +
			       counters->ring_lost + counters->spool_lost;
	// The counts of a stream that was cut off are older than its last samples.
	// Those of a ring buffer are of the whole run.
	if (!stream->begin || !counters->has_system_ns || stream->begin->ring_buffer_ns)
		return account;

	if (stream->begin->plan->sampler == PB__SAMPLER__SAMPLER_NONE) {
		account.total_ns = account.counted_ns = counters->task_clock_ns;
		return account;
	}

	uint64_t period_ns = stream->begin->plan->period_ns;
	uint64_t gap_ns = counters->task_clock_ns - MIN(counters->task_clock_ns, tally->sampled_ns);
	account.counted_ns = counters->task_clock_ns;
	uint64_t lost_ns = MIN(gap_ns, account.lost_samples * period_ns);
	uint64_t tolerance_ns =
		counters->task_clock_ns / 100 * TOLERANCE_PERCENT + counters->clock_slack_ns +
		(TOLERANCE_PERIODS +
		 chance_periods(stream->begin, tally->samples - tally->event_samples)) *
			period_ns;
	if (!stream->begin->plan->sample_kernel) {
		// The scheduler's split between user and kernel is only as fine as its tick.
		uint64_t other_ns = gap_ns - lost_ns - MIN(gap_ns - lost_ns, counters->system_ns);
		account.kernel_ns =
			gap_ns - lost_ns -
			(other_ns > tolerance_ns || other_ns > counters->system_ns ? other_ns : 0);
	}
	if (gap_ns - account.kernel_ns > tolerance_ns || lost_ns)
		account.unsampled_ns = gap_ns - account.kernel_ns;
	account.total_ns += account.kernel_ns + account.unsampled_ns;
	row_add(modules, "[kernel, not sampled]", "[kernel]", account.kernel_ns);
	row_add(modules, "[not sampled]", "", account.unsampled_ns);
	return account;
}
