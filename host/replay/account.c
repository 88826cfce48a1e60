#include "host/replay/account.h"

#include "sonde/clock.h"

// Each task leaves part of a period unsampled on each CPU, and a late timer skips a beat.
#define TOLERANCE_PERCENT 2
#define TOLERANCE_PERIODS 3
#define PROCESS_NAME_MAX_BYTES 64

static uint64_t less(uint64_t have, uint64_t taken)
{
	return have - MIN(have, taken);
}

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

static uint32_t thread_for_protected(struct builder *builder, const Pb__Counters *counters)
{
	const ProtobufCBinaryData *names = counters->protected_names;
	SCOPED_FREE char *process =
		counters->n_protected_names == 1
			? str_from(names->data, MIN(names->len, PROCESS_NAME_MAX_BYTES))
			: str_dup("[protected processes]");
	return builder_thread(builder, 0, 0, "[protected threads]", process);
}

static void row_add(struct modules *modules, const char *name, const char *module, uint32_t thread,
		    uint64_t ns)
{
	struct builder *builder = modules->builder;
	const Pb__Baseline *baseline = stream_baseline(modules->stream);
	uint32_t location = modules_marker(modules, name, module, FUNCTION_UNSAMPLED);
	builder_sample(builder, builder_stack(builder, 0, location), thread, CPU_UNKNOWN,
		       baseline ? stream_since_start_ns(modules->stream, baseline->time_ns) /
					  NS_PER_US
				: 0,
		       ns);
}

// Tells apart what the samples leave of `counted_ns`, of which `system_ns` was in the kernel.
static void gap_explain(struct account *account, const struct stream *stream,
			const struct tally *tally, uint64_t counted_ns, uint64_t system_ns)
{
	const Pb__Plan *plan = stream->begin->plan;
	uint64_t gap_ns = less(counted_ns, tally->sampled_ns);
	uint64_t lost_ns = MIN(gap_ns, account->lost_samples * plan->period_ns);
	uint64_t tolerance_ns =
		counted_ns / 100 * TOLERANCE_PERCENT + stream->counters->clock_slack_ns +
		(TOLERANCE_PERIODS +
		 chance_periods(stream->begin, tally->samples - tally->event_samples)) *
			plan->period_ns;
	if (!plan->sample_kernel) {
		// The scheduler's split between user and kernel is only as fine as its tick.
		uint64_t other_ns = less(gap_ns - lost_ns, system_ns);
		account->kernel_ns =
			gap_ns - lost_ns -
			(other_ns > tolerance_ns || other_ns > system_ns ? other_ns : 0);
	}
	if (gap_ns - account->kernel_ns > tolerance_ns || lost_ns)
		account->unsampled_ns = gap_ns - account->kernel_ns;
}

struct account account_settle(const struct stream *stream, const struct tally *tally,
			      struct modules *modules)
{
	static const Pb__Baseline start = PB__BASELINE__INIT;
	const Pb__Counters *counters = stream->counters;
	const Pb__Baseline *base = stream_baseline(stream) ? stream_baseline(stream) : &start;
	struct account account = { .lost_samples = tally->undecodable,
				   .total_ns = tally->sampled_ns };
	if (!counters)
		return account;
	account.ring_lost = less(counters->ring_lost, base->ring_lost);
	account.lost_samples =
		MAX(tally->undecodable, less(counters->samples, tally->samples + tally->outdated)) +
		account.ring_lost + counters->spool_lost;
	// The counts of a stream that was cut off are older than its last samples.
	// Those of a ring buffer are of the whole run.
	if (!stream->begin || !counters->has_system_ns ||
	    (stream->begin->ring_buffer_ns && !counters->baseline))
		return account;

	uint64_t counted_ns = less(counters->task_clock_ns, base->task_clock_ns);
	account.protected_ns = less(counters->protected_ns, base->protected_ns);
	account.counted_ns = counted_ns + account.protected_ns;
	if (stream->begin->plan->sampler == PB__SAMPLER__SAMPLER_NONE) {
		account.total_ns = account.counted_ns;
		return account;
	}

	struct builder *builder = modules->builder;
	gap_explain(&account, stream, tally, counted_ns,
		    less(counters->system_ns, base->system_ns));
	account.total_ns += account.kernel_ns + account.unsampled_ns + account.protected_ns;
	if (account.kernel_ns)
		row_add(modules, "[kernel, not sampled]", "[kernel]", thread_for_all(builder),
			account.kernel_ns);
	if (account.unsampled_ns)
		row_add(modules, "[not sampled]", "", thread_for_all(builder),
			account.unsampled_ns);
	if (account.protected_ns)
		row_add(modules, "[protected, not sampled]", "",
			thread_for_protected(builder, counters), account.protected_ns);
	return account;
}
