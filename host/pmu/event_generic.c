// The events that the kernel names alike on every CPU, under perf's names.
#include <linux/perf_event.h>
#include <strings.h>

#include "host/pmu/event.h"
#include "sonde/clock.h"

// At this period a burst of faults does not outrun the agent.
#define PERIOD_FAULTS 101

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define CACHE(cache, operation, result) \
	PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | \
				    PERF_COUNT_HW_CACHE_OP_##operation << 8 | \
				    PERF_COUNT_HW_CACHE_RESULT_##result << 16

// clang-format off
static const struct generic {
	const char *name, *alias;
	uint32_t type, config, period;
} generics[] = {
	{ "cpu-clock", "", SOFTWARE(CPU_CLOCK), NS_PER_MS },
	{ "task-clock", "", SOFTWARE(TASK_CLOCK), NS_PER_MS },
	{ "page-faults", "faults", SOFTWARE(PAGE_FAULTS), PERIOD_FAULTS },
	{ "minor-faults", "", SOFTWARE(PAGE_FAULTS_MIN), PERIOD_FAULTS },
	{ "major-faults", "", SOFTWARE(PAGE_FAULTS_MAJ), 1 },
	{ "context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), 1 },
	{ "cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS), 1 },
	{ "alignment-faults", "", SOFTWARE(ALIGNMENT_FAULTS), 1 },
	{ "emulation-faults", "", SOFTWARE(EMULATION_FAULTS), 1 },
	{ "cycles", "cpu-cycles", HARDWARE(CPU_CYCLES), PERIOD_CYCLES },
	{ "instructions", "", HARDWARE(INSTRUCTIONS), PERIOD_CYCLES },
	{ "ref-cycles", "", HARDWARE(REF_CPU_CYCLES), PERIOD_CYCLES },
	{ "bus-cycles", "", HARDWARE(BUS_CYCLES), PERIOD_MISSES },
	{ "branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), PERIOD_CYCLES },
	{ "branch-misses", "", HARDWARE(BRANCH_MISSES), PERIOD_MISSES },
	{ "cache-references", "", HARDWARE(CACHE_REFERENCES), PERIOD_MISSES },
	{ "cache-misses", "", HARDWARE(CACHE_MISSES), PERIOD_RARE },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND), PERIOD_CYCLES },
	{ "stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND), PERIOD_CYCLES },
	{ "L1-dcache-loads", "", CACHE(L1D, READ, ACCESS), PERIOD_CYCLES },
	{ "L1-dcache-load-misses", "", CACHE(L1D, READ, MISS), PERIOD_MISSES },
	{ "L1-dcache-stores", "", CACHE(L1D, WRITE, ACCESS), PERIOD_CYCLES },
	{ "L1-icache-load-misses", "", CACHE(L1I, READ, MISS), PERIOD_MISSES },
	{ "LLC-loads", "", CACHE(LL, READ, ACCESS), PERIOD_MISSES },
	{ "LLC-load-misses", "", CACHE(LL, READ, MISS), PERIOD_RARE },
	{ "LLC-stores", "", CACHE(LL, WRITE, ACCESS), PERIOD_MISSES },
	{ "LLC-store-misses", "", CACHE(LL, WRITE, MISS), PERIOD_RARE },
	{ "dTLB-loads", "", CACHE(DTLB, READ, ACCESS), PERIOD_CYCLES },
	{ "dTLB-load-misses", "", CACHE(DTLB, READ, MISS), PERIOD_RARE },
	{ "dTLB-store-misses", "", CACHE(DTLB, WRITE, MISS), PERIOD_RARE },
	{ "iTLB-load-misses", "", CACHE(ITLB, READ, MISS), PERIOD_RARE },
	{ "node-loads", "", CACHE(NODE, READ, ACCESS), PERIOD_RARE },
	{ "node-load-misses", "", CACHE(NODE, READ, MISS), PERIOD_RARE },
};
// clang-format on

// An x86 kernel lists in sysfs the hardware events that it can map. Others cannot be told apart
// from those that they lack, but by trying.
static bool is_offered(const struct machine *machine, const struct pmu *pmu,
		       const struct generic *generic)
{
	if (!pmu || generic->type != PERF_TYPE_HARDWARE)
		return (generic->type == PERF_TYPE_SOFTWARE) == !pmu;
	SCOPED_FREE char *cycles = pmu_file(machine, pmu, "events", "cpu-cycles");
	SCOPED_FREE char *by_name = pmu_file(machine, pmu, "events", generic->name);
	SCOPED_FREE char *by_alias = pmu_file(machine, pmu, "events", generic->alias);
	return !*cycles || *by_name || *by_alias;
}

bool event_from_generic(const struct machine *machine, const struct pmu *pmu, const char *name,
			struct event *event)
{
	ARRAY_EACH(generic, generics) {
		if ((strcasecmp(name, generic->name) != 0 &&
		     strcasecmp(name, generic->alias) != 0) ||
		    !*name || !is_offered(machine, pmu, generic))
			continue;
		*event = (struct event){ .pmu = pmu,
					 .type = generic->type,
					 .config = generic->config,
					 .period = generic->period };
		// An Arm kernel finds the PMU by the CPU, and before Linux 6.6 refuses this.
		if (pmu && machine->core_kinds > 1 && machine->id.vendor == VENDOR_INTEL)
			event->config |= (uint64_t)pmu->type << 32;
		return true;
	}
	return false;
}

void generic_names(const struct machine *machine, const struct pmu *pmu, struct str_vec *names)
{
	ARRAY_EACH(generic, generics)
		if (is_offered(machine, pmu, generic))
			str_vec_add(names, generic->name);
}
