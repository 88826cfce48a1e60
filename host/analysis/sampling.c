#include "host/analysis/sampling.h"

#include <inttypes.h>
#include <linux/perf_event.h>

#include "host/arch/arch.h"
#include "host/pmu/rights.h"
#include "proto/message.h"
#include "proto/ring_span.h"
#include "sonde/clock.h"
#include "sonde/limits.h"

#define DEFAULT_INTERVAL_NS NS_PER_MS
#define SLOWEST_DEFAULT_INTERVAL_NS (4 * NS_PER_MS)
#define SMALLEST_DEFAULT_STACK_BYTES (8 * KIB)
// More than RING_NEEDED_NS is taken while the total stays modest.
#define RING_WANTED_NS (60 * NS_PER_MS)
#define RINGS_MODEST_BYTES (16 * MIB)
#define RING_MIN_BYTES (256 * KIB)
#define RING_MAX_BYTES (32 * MIB)
#define SIDEBAND_MAX_BYTES (256 * KIB)
#define SIDEBAND_MIN_BYTES (32 * KIB)
#define RANK_RING_MIN_BYTES (32 * KIB)
#define RANK_SIDEBAND_MIN_BYTES (16 * KIB)
#define TRACE_RING_BYTES (4 * MIB)
#define CPUS_PER_WORKER 8
#define SEGMENT_MS 8000
// A ring buffer drops whole segments, so it keeps up to one more than was asked for.
#define RING_BUFFER_SEGMENTS 10

// Why the kernel's timer cannot be used, and what would unlock it; NULL if it can.
static char *timer_obstacle(struct facts facts)
{
	SCOPED_FREE char *verdict = facts_text(facts, "probe.timer");
	if (str_eq(verdict, PROBE_WORKS))
		return NULL;
	if (str_eq(verdict, PROBE_DENIED))
		return rights_denial(facts);
	return str_format(
		"the target has no perf_event_open (%s); to unlock it, use a kernel built "
		"with CONFIG_PERF_EVENTS, or for a container add '--cap-add PERFMON'",
		verdict);
}

struct err *sampling_needs_events(struct facts facts, const struct knobs *knobs)
{
	SCOPED_FREE char *obstacle = timer_obstacle(facts);
	if (knobs->sampler == PB__SAMPLER__SAMPLER_PTRACE)
		return err_new(ERR_USAGE,
			       "this analysis needs events, and ptrace has none; leave out "
			       "sampling-mode=ptrace");
	return obstacle ? err_new(ERR_FAILED, "%s", obstacle) : NULL;
}

// Stopping a process that sonde did not start is a risk that the user must choose.
static struct err *sampler_choose(struct facts facts, const struct knobs *knobs, bool *traces,
				  struct str_vec *notes)
{
	SCOPED_FREE char *obstacle = timer_obstacle(facts);
	*traces = knobs->sampler == PB__SAMPLER__SAMPLER_PTRACE;
	if (*traces && knobs->system_wide)
		return err_new(ERR_USAGE, "ptrace cannot sample the whole system; name a program, "
					  "-target-pid or -target-process");
	if (*traces || !obstacle)
		return NULL;
	if (knobs->system_wide || knobs->attached)
		return err_new(ERR_FAILED, "%s%s", obstacle,
			       knobs->attached
				       ? ". Or add '-knob sampling-mode=ptrace', which stops the "
					 "process's running threads briefly for each sample"
				       : "");
	*traces = true;
	VEC_PUSH(notes,
		 str_format("samples were taken with ptrace, which slows the program more and "
			    "sees no kernel frames, because %s",
			    obstacle));
	return NULL;
}

static struct err *system_check(struct facts facts)
{
	if (facts_probe_works(facts, "probe.cpu_wide"))
		return NULL;
	SCOPED_FREE char *remedy = rights_remedy(facts, 0);
	return err_new(ERR_FAILED,
		       "this user is not permitted to sample the whole system "
		       "(kernel.perf_event_paranoid is %" PRId64 "); name a program, -target-pid "
		       "or -target-process, or else %s",
		       facts_number(facts, FACTS_SYSCTL "perf_event_paranoid", 2), remedy);
}

static uint64_t fact_within(struct facts facts, const char *key, int64_t absent, int64_t least,
			    int64_t most)
{
	int64_t value = facts_number(facts, key, absent);
	return (uint64_t)MIN(MAX(value, least), most);
}

static uint64_t cpus_listed(struct facts facts, const char *key, uint64_t absent)
{
	SCOPED_FREE char *text = facts_text(facts, key);
	size_t count = cpu_list_count(text);
	return count ? count : absent;
}

// What the kernel will lock for each CPU's two rings, after their header pages. CPUs that are
// offline get rings, in case they come back, and bring no allowance.
static uint64_t lockable_bytes(struct facts facts, uint64_t online, uint64_t cpus)
{
	if (facts_number(facts, "agent.uid", 1) == 0 ||
	    facts_number(facts, FACTS_SYSCTL "perf_event_paranoid", 2) < 0)
		return UINT32_MAX;
	uint64_t bytes = fact_within(facts, FACTS_SYSCTL "perf_event_mlock_kb", 516, 0, INT32_MAX) *
				 KIB * online / cpus +
			 fact_within(facts, "limit.memlock", 0, 0, INT64_MAX / 2) / cpus;
	uint64_t headers = 2 * fact_within(facts, "agent.page_bytes", 4096, 0, INT32_MAX);
	return bytes - MIN(bytes, headers);
}

static void rings_size(struct facts facts, const struct knobs *knobs, Pb__Plan *plan)
{
	uint64_t online = cpus_listed(facts, FACTS_CPUS "online",
				      fact_within(facts, "agent.cpus", 1, 1, CPUS_MAX));
	uint64_t cpus = MAX(cpus_listed(facts, FACTS_CPUS "present", online), online);
	uint64_t lockable = lockable_bytes(facts, online, cpus);
	size_t sideband_least = SIDEBAND_MIN_BYTES;
	PB_SET(plan, ring_bytes, RING_MIN_BYTES);
	if (knobs->rank_cpus) {
		cpus = knobs->rank_cpus;
		lockable = knobs->rank_lockable_bytes;
		sideband_least = RANK_SIDEBAND_MIN_BYTES;
		plan->ring_bytes = RANK_RING_MIN_BYTES;
	}
	while (plan->ring_bytes < RING_MAX_BYTES &&
	       2 * (uint64_t)plan->ring_bytes + sideband_least <= lockable &&
	       ring_span_ns(plan) < (2 * cpus * plan->ring_bytes <= RINGS_MODEST_BYTES
					     ? RING_WANTED_NS
					     : RING_NEEDED_NS))
		plan->ring_bytes *= 2;
	PB_SET(plan, sideband_bytes, SIDEBAND_MAX_BYTES);
	while (plan->sideband_bytes > sideband_least &&
	       plan->ring_bytes + plan->sideband_bytes > lockable)
		plan->sideband_bytes /= 2;
}

// Where the rings are too small, lowers the rate and then the copy, unless the user chose them.
static void load_reduce(const struct knobs *knobs, Pb__Plan *plan, struct str_vec *notes)
{
	if (ring_span_ns(plan) >= RING_NEEDED_NS)
		return;
	while (!knobs->interval_ns && ring_span_ns(plan) < RING_NEEDED_NS &&
	       plan->period_ns < SLOWEST_DEFAULT_INTERVAL_NS)
		plan->period_ns *= 2;
	while (!knobs->stack_bytes && ring_span_ns(plan) < RING_NEEDED_NS &&
	       plan->stack_bytes > SMALLEST_DEFAULT_STACK_BYTES)
		plan->stack_bytes = plan->stack_bytes / 16 * 8;
	SCOPED_FREE char *effect =
		str_format("samples are %g ms apart and copy %u bytes of stack%s",
			   ns_to_s(plan->period_ns) * 1000, plan->stack_bytes,
			   ring_span_ns(plan) < RING_NEEDED_NS ? ", and some may be lost" : "");
	if (plan->ring_bytes == RING_MAX_BYTES)
		VEC_PUSH(notes,
			 str_format("at this rate even the largest rings fill quickly, so %s; "
				    "raise -knob sampling-interval",
				    effect));
	else
		VEC_PUSH(
			notes,
			str_format("the target lets this user lock rings of only %zu KiB a CPU, "
				   "so %s; %sraise 'ulimit -l' or kernel.perf_event_mlock_kb there",
				   plan->ring_bytes / KIB, effect,
				   knobs->rank_cpus > 1 ? "bind each rank to its cores, or " : ""));
}

// Above its limit, the kernel would drop samples in bursts. The agent's faster timer needs a
// margin.
static void rate_limit(struct facts facts, Pb__Plan *plan, struct str_vec *notes)
{
	uint64_t most = fact_within(facts, FACTS_SYSCTL "perf_event_max_sample_rate", INT32_MAX, 1,
				    INT32_MAX);
	if (MAX(plan->period_ns * 5 / 6, TIMER_PERIOD_MIN_NS) >= NS_PER_S / most)
		return;
	plan->period_ns = NS_PER_S / most * 5 / 4;
	VEC_PUSH(notes, str_format("the target's kernel allows %" PRIu64
				   " samples a second, so they are %g ms apart; raise "
				   "kernel.perf_event_max_sample_rate there",
				   most, ns_to_s(plan->period_ns) * 1000));
}

static void features_plan(struct facts facts, const struct knobs *knobs, Pb__Plan *plan,
			  struct str_vec *notes)
{
	PB_SET(plan, sample_kernel, facts_probe_works(facts, "probe.kernel"));
	PB_SET(plan, lost_counter, facts_probe_works(facts, "probe.lost_counter"));
	PB_SET(plan, monotonic_clock, facts_probe_works(facts, "probe.monotonic_clock"));
	// Ranks that share a CPU would each copy the stacks of all.
	PB_SET(plan, cpu_wide, !knobs->rank_cpus && facts_probe_works(facts, "probe.cpu_wide"));
	PB_SET(plan, mmap2, facts_probe_works(facts, "probe.mmap2"));
	PB_SET(plan, chain_only, !facts_probe_works(facts, "probe.stack_copy"));
	PB_SET(plan, call_chain,
	       !knobs->no_stacks &&
		       facts_probe_works(facts, plan->chain_only ? "probe.plain_chain"
								 : "probe.call_chain"));
	if (plan->chain_only && plan->call_chain)
		str_vec_add(notes,
			    "the target's kernel cannot copy stacks (that came with Linux 3.7), so "
			    "they follow frame pointers; build with -fno-omit-frame-pointer");
}

// The tracer writes what a recent kernel would. Time in the kernel counts where it was asked for.
static void tracing_plan(const struct knobs *knobs, Pb__Plan *plan)
{
	PB_SET(plan, sampler, PB__SAMPLER__SAMPLER_PTRACE);
	PB_SET(plan, sample_kernel, true);
	PB_SET(plan, monotonic_clock, true);
	PB_SET(plan, mmap2, true);
	PB_SET(plan, call_chain, !knobs->no_stacks);
	PB_SET(plan, ring_bytes, TRACE_RING_BYTES);
	PB_SET(plan, sideband_bytes, TRACE_RING_BYTES);
}

struct err *sampling_plan(struct facts facts, const struct knobs *knobs, Pb__Plan *plan,
			  struct str_vec *notes)
{
	SCOPED_FREE char *arch_name = facts_text(facts, "agent.arch");
	const struct arch *arch = arch_by_name(arch_name);
	if (!arch)
		return err_new(ERR_FAILED,
			       "the agent is for '%s', which this sonde does not know; use the "
			       "agent that came with it",
			       arch_name);
	bool traces;
	TRY(sampler_choose(facts, knobs, &traces, notes));
	if (knobs->system_wide)
		TRY(system_check(facts));

	pb__plan__init(plan);
	plan->event_type = PERF_TYPE_SOFTWARE;
	plan->event_config = PERF_COUNT_SW_CPU_CLOCK;
	plan->period_ns = knobs->interval_ns ? knobs->interval_ns : DEFAULT_INTERVAL_NS;
	if (traces)
		tracing_plan(knobs, plan);
	else
		features_plan(facts, knobs, plan, notes);
	bool copies = !knobs->no_stacks && !plan->chain_only;
	PB_SET(plan, stack_bytes,
	       !copies		    ? 0
	       : knobs->stack_bytes ? knobs->stack_bytes
				    : STACK_COPY_MAX_BYTES);
	PB_SET(plan, register_mask,
	       copies ? arch->perf_mask
		      : UINT64_C(1) << arch->perf_sp | UINT64_C(1) << arch->perf_pc);
	PB_SET(plan, sp_register, arch->perf_sp);
	PB_SET(plan, pc_register, arch->perf_pc);
	PB_SET(plan, signed_addresses, arch->signed_addresses);
	PB_SET(plan, cpus_per_worker,
	       knobs->cpus_per_worker ? knobs->cpus_per_worker : CPUS_PER_WORKER);
	PB_SET(plan, segment_ms,
	       knobs->ring_buffer_ns
		       ? (uint32_t)MIN(knobs->ring_buffer_ns / NS_PER_MS / RING_BUFFER_SEGMENTS,
				       SEGMENT_MS)
		       : SEGMENT_MS);
	if (traces)
		return NULL;
	rate_limit(facts, plan, notes);
	rings_size(facts, knobs, plan);
	load_reduce(knobs, plan, notes);
	return NULL;
}
