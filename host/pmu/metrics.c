#include "host/pmu/metrics.h"

#include <math.h>

// Events that took turns on the PMU saw different moments, so their shares are never exact.
#define SHARE_SLACK 0.05
#define SUM_SLACK 0.10

// clang-format off
static const struct metric catalogue[] = {
	{ "cycles", "Clockticks", "Clockticks", "", METRIC_COUNT, "cycles" },
	{ "instructions", "Instructions Retired", "Instructions", "", METRIC_COUNT, "instructions" },
	{ "cpi", "CPI Rate", "CPI", "", METRIC_PLAIN, "cycles / instructions", .limit = 1,
	  .sentence = "an instruction takes more than a cycle, where these cores can retire several in one; stalls on memory, mispredicted branches or slow instructions are the usual causes." },
	{ "frequency", "Average CPU Frequency", "Frequency", "GHz", METRIC_PLAIN, "cycles / cpu_seconds / 1e9" },
	{ "gflops", "GFLOPS", "GFLOPS", "", METRIC_PLAIN, "flops / seconds / 1e9" },
	{ "single_gflops", "SP GFLOPS", "SP GFLOPS", "", METRIC_PLAIN, "single_flops / seconds / 1e9", .optional = true },
	{ "double_gflops", "DP GFLOPS", "DP GFLOPS", "", METRIC_PLAIN, "double_flops / seconds / 1e9", .optional = true },
	{ "vectorization", "Vectorization", "Vectorization", "%", METRIC_PLAIN, "packed_fp / all_fp" },
	{ "retiring", "Retiring", "Retiring", "%", METRIC_SHARE },
	{ "light", "Light Operations", "Light", "%", METRIC_SHARE, .parent = "retiring" },
	{ "heavy", "Heavy Operations", "Heavy", "%", METRIC_SHARE, .parent = "retiring", .limit = 10,
	  .sentence = "many slots go to instructions of several operations or of microcode; look for divisions, denormal numbers, gathers and short string instructions." },
	{ "frontend", "Front-End Bound", "Front-End", "%", METRIC_SHARE, .limit = 15,
	  .sentence = "the core often has no instructions to run; make the hot code smaller and straighter, as profile-guided and link-time optimization do." },
	{ "fetch_latency", "Front-End Latency", "Fetch Latency", "%", METRIC_SHARE, .parent = "frontend", .limit = 10,
	  .sentence = "instructions arrive late, after misses in their cache or TLB or after jumps; keep hot functions together, and try huge pages for the code." },
	{ "fetch_bandwidth", "Front-End Bandwidth", "Fetch Bandwidth", "%", METRIC_SHARE, .parent = "frontend", .limit = 10,
	  .sentence = "instructions arrive, but too few in a cycle; align hot loops, and keep them small enough for the cache of decoded operations." },
	{ "speculation", "Bad Speculation", "Speculation", "%", METRIC_SHARE, .limit = 15,
	  .sentence = "much work is begun and thrown away, mostly after mispredicted branches." },
	{ "mispredicts", "Branch Mispredict", "Mispredicts", "%", METRIC_SHARE, .parent = "speculation", .limit = 10,
	  .sentence = "branches depend on data with no pattern; sort that data, or compute the result without a branch." },
	{ "machine_clears", "Machine Clears", "Clears", "%", METRIC_SHARE, .parent = "speculation", .limit = 10,
	  .sentence = "the pipeline is often flushed; look for threads that write to one cache line, and for code that changes itself." },
	{ "backend", "Back-End Bound", "Back-End", "%", METRIC_SHARE, .limit = 20,
	  .sentence = "instructions are at hand, but wait for their data or for a unit to run on." },
	{ "memory", "Memory Bound", "Memory", "%", METRIC_SHARE, .parent = "backend", .limit = 20,
	  .sentence = "the core waits for loads and stores; use less data, or visit it in order. The memory-access analysis shows which functions miss." },
	{ "core", "Core Bound", "Core", "%", METRIC_SHARE, .parent = "backend", .limit = 10,
	  .sentence = "instructions wait for each other or for one busy unit; shorten chains of dependent operations, avoid divisions, and vectorize." },
	{ "smt_contention", "SMT Contention", "SMT", "%", METRIC_SHARE, .optional = true, .limit = 20,
	  .sentence = "the core's other thread takes many slots; try one thread to a core." },
	{ "branch_miss_rate", "Branch Miss Rate", "Branch Misses", "%", METRIC_STAND_IN, .limit = 5,
	  .sentence = "many branches are mispredicted; sort the data that they depend on, or compute the result without a branch." },
	{ "frontend_stalls", "Front-End Stalled Cycles", "Front-End Stalls", "%", METRIC_STAND_IN, .optional = true },
	{ "backend_stalls", "Back-End Stalled Cycles", "Back-End Stalls", "%", METRIC_STAND_IN, .optional = true },
	{ "llc_per_kilo", "LLC Misses per 1000 Instructions", "LLC MPKI", "", METRIC_STAND_IN, "1000 * llc_misses / instructions", .limit = 5,
	  .sentence = "much data comes from beyond the caches. The memory-access analysis shows which functions miss." },
	{ "l1_misses", "L1 Miss Count", "L1 Misses", "", METRIC_COUNT, "l1_misses" },
	{ "l2_misses", "L2 Miss Count", "L2 Misses", "", METRIC_COUNT, "l2_misses", .optional = true },
	{ "llc_misses", "LLC Miss Count", "LLC Misses", "", METRIC_COUNT, "llc_misses" },
	{ "tlb_misses", "DTLB Miss Count", "DTLB Misses", "", METRIC_COUNT, "tlb_misses" },
};
// clang-format on

static bool has_shares(const struct pmu *pmu)
{
	return family_symbol(pmu->family, "retiring");
}

// Some shares are what the others leave, so an event that reads wrong would show as a large one.
static struct reading level_one_check(struct gauge *gauge, const struct pmu *pmu)
{
	double sum = 0;
	bool whole = true;
	bool in_range = true;
	ARRAY_EACH(metric, catalogue) {
		if (metric->role != METRIC_SHARE || metric->parent)
			continue;
		struct reading share = gauge_symbol(gauge, pmu, metric->symbol);
		whole &= !share.lack || (share.lack == LACK_FORMULA && metric->optional);
		in_range &= share.lack ||
			    !(share.value < -SHARE_SLACK || share.value > 1 + SHARE_SLACK);
		sum += share.lack ? 0 : share.value;
	}
	if (in_range && !(sum > 1 + SUM_SLACK) && !(whole && sum < 1 - SUM_SLACK))
		return (struct reading){ 0 };
	return gauge_lack(
		gauge, LACK_COUNT,
		"the shares of the pipeline's slots do not add up to the whole, so the "
		"counters cannot be trusted; profile a longer and steadier run, outside a "
		"virtual machine if this is one");
}

static struct reading share_read(struct gauge *gauge, const struct pmu *pmu,
				 const struct metric *metric)
{
	if (!has_shares(pmu))
		return gauge_lack(
			gauge, LACK_FORMULA,
			"sonde has no top-down method for these cores (%s); go by CPI Rate "
			"and the ratios of branches, stalls and misses",
			pmu->family->name);
	struct reading share = gauge_symbol(gauge, pmu, metric->symbol);
	struct reading check = share.lack ? share : level_one_check(gauge, pmu);
	struct reading parent = metric->parent && !check.lack
					? gauge_symbol(gauge, pmu, metric->parent)
					: (struct reading){ .value = 1 };
	if (check.lack || parent.lack)
		return check.lack ? check : parent;
	if (share.value < -SHARE_SLACK || share.value > parent.value + SHARE_SLACK)
		return gauge_lack(
			gauge, LACK_COUNT,
			"a part came out larger than the share that it is part of; profile "
			"a longer and steadier run");
	if (share.value > parent.value)
		share.value = parent.value;
	if (share.value < 0)
		share.value = 0;
	return share;
}

static struct reading metric_read(struct gauge *gauge, const struct pmu *pmu,
				  const struct metric *metric)
{
	if (gauge->machine->problem)
		return gauge_lack(gauge, metric->optional ? LACK_FORMULA : LACK_EVENT, "%s",
				  gauge->machine->problem);
	struct reading reading = metric->total ? gauge_total(gauge, metric->total)
				 : metric->role == METRIC_SHARE
					 ? share_read(gauge, pmu, metric)
					 : gauge_symbol(gauge, pmu, metric->symbol);
	if (!reading.lack && !isfinite(reading.value))
		return gauge_lack(gauge, LACK_COUNT,
				  "what it is a ratio to was zero; profile a run with more of such "
				  "work");
	if (str_eq(metric->unit, "%"))
		reading.value *= 100;
	return reading;
}

// A part is of interest only where its whole is. Retiring is never too large by itself.
static bool is_flagged(const struct measure *measure, const struct measures *earlier)
{
	const struct metric *metric = measure->metric;
	for (size_t i = 0; metric->parent && i < earlier->len; i++) {
		const struct measure *other = &earlier->at[i];
		if (other->pmu == measure->pmu && str_eq(other->metric->symbol, metric->parent) &&
		    other->metric->sentence && !other->flagged)
			return false;
	}
	return metric->sentence && !measure->reading.lack && measure->reading.value > metric->limit;
}

static void measure_add(struct gauge *gauge, size_t kind, const struct metric *metric,
			struct measures *measures)
{
	const struct machine *machine = gauge->machine;
	const struct pmu *pmu = machine->problem ? NULL : &machine->pmus.at[kind];
	if (metric->role == METRIC_STAND_IN && (!pmu || has_shares(pmu)))
		return;
	struct measure measure = { metric, machine->core_kinds > 1 && !metric->total ? pmu : NULL,
				   metric_read(gauge, pmu, metric) };
	measure.flagged = is_flagged(&measure, measures);
	if (!metric->optional || !measure.reading.lack || measure.reading.lack == LACK_COUNT)
		VEC_PUSH(measures, measure);
}

void metrics_measure(struct gauge *gauge, const char *symbols, struct measures *measures)
{
	SCOPED(str_vec_deinit) struct str_vec wanted = { 0 };
	bool first = true;
	str_vec_split(&wanted, symbols, " ");
	for (size_t kind = 0; kind < MAX(gauge->machine->core_kinds, 1); kind++) {
		if (gauge->unused_kinds >> kind & 1)
			continue;
		ARRAY_EACH(metric, catalogue)
			if (str_vec_has(&wanted, metric->symbol) && (first || !metric->total))
				measure_add(gauge, kind, metric, measures);
		first = false;
	}
}

char *measure_title(const struct measure *measure)
{
	return measure->pmu ? str_format("%s (%s)", measure->metric->title, pmu_label(measure->pmu))
			    : str_dup(measure->metric->title);
}
