// What any kernel can tell of a run, and where that and the hardware's metrics point.
#include "host/pmu/rights.h"
#include "host/summary/measured.h"
#include "sonde/clock.h"

// The kernel splits CPU time by the ticks that fall on either side.
#define SPLIT_MIN_SECONDS 0.1
#define MOSTLY_WAITING_CPUS 0.5
#define PARALLEL_CPUS 1.5
#define FAULTS_MATTER_PER_S 50000
#define SWITCHES_MATTER_PER_S 10000

size_t measured_cpus(const struct measured *run)
{
	const Pb__Begin *begin = run->findings->stream->begin;
	SCOPED_FREE char *mask = pb_to_text(begin->name);
	size_t masked = begin->subject == PB__SUBJECT__SUBJECT_SYSTEM ? cpu_list_count(mask) : 0;
	return masked ? MIN(masked, run->machine.cpus) : run->machine.cpus;
}

static void put_refused(struct measured *run, const char *title)
{
	SCOPED_FREE char *remedy = rights_remedy(stream_facts(run->findings->stream), 1);
	sheet_unavailable(run->summary, title, "this user may not count in the kernel; %s", remedy);
}

// `accounted` is the kernel's own account, which stands in for an event; NULL if there is none.
static void software_put(struct measured *run, const char *title, const char *name,
			 const uint64_t *accounted)
{
	const struct event_count *count = event_counts_find(&run->counts, name);
	if (count && count->opened)
		sheet_count(run->summary, title, count->raw);
	else if (accounted)
		sheet_count(run->summary, title, *accounted);
	else if (count)
		sheet_unavailable(run->summary, title, "%s", count->problem);
	else if (!run->counts.len)
		sheet_unavailable(run->summary, title, NO_EVENTS_REASON);
	else
		put_refused(run, title);
}

void usage_add(struct measured *run, bool with_switches)
{
	const Pb__Counters *counters = run->findings->stream->counters;
	if (!counters || run->seconds <= 0) {
		sheet_unavailable(run->summary, "CPU Utilization",
				  "the collection was paused throughout, or its raw data ends too "
				  "early; collect again");
		return;
	}
	double busy = run->busy_seconds / run->seconds;
	sheet_metric(run->summary, "CPU Utilization", "%",
		     MIN(100 * busy / (double)measured_cpus(run), 100));
	if (counters->has_system_ns && run->cpu_seconds >= SPLIT_MIN_SECONDS)
		sheet_metric(run->summary, "Kernel Time", "%",
			     MIN(100 * ns_to_s(counters->system_ns) / run->cpu_seconds, 100));
	software_put(run, "Page Faults", "page-faults",
		     counters->has_faults ? &counters->faults : NULL);
	software_put(run, "Major Page Faults", "major-faults",
		     counters->has_major_faults ? &counters->major_faults : NULL);
	if (!with_switches)
		return;
	// A tracer's stops are switches too.
	bool traced = run->findings->stream->begin->plan->sampler == PB__SAMPLER__SAMPLER_PTRACE;
	software_put(run, "Context Switches", "context-switches",
		     counters->has_switches && !traced ? &counters->switches : NULL);
	software_put(run, "CPU Migrations", "cpu-migrations", NULL);
}

// On any kind of core.
static bool is_flagged(const struct measured *run, const char *title)
{
	const char *name;
	json_t *details;
	json_object_foreach(json_object_get(run->summary, "metric_details"), name, details)
		if (str_starts(name, title) && json_object_get(details, "flag"))
			return true;
	return false;
}

static double rate(const struct measured *run, const char *title)
{
	return json_get_number(json_object_get(run->summary, "metrics"), title) /
	       MAX(run->cpu_seconds, SPLIT_MIN_SECONDS);
}

void next_analyses_add(struct measured *run)
{
	double busy = run->seconds > 0 ? run->busy_seconds / run->seconds : 0;
	bool system = run->findings->stream->begin->subject == PB__SUBJECT__SUBJECT_SYSTEM;
	bool waits = !system && busy < MOSTLY_WAITING_CPUS && run->seconds >= SPLIT_MIN_SECONDS;
	bool switches = rate(run, "Context Switches") > SWITCHES_MATTER_PER_S;
	bool faults = rate(run, "Page Faults") > FAULTS_MATTER_PER_S;
	bool stalls = is_flagged(run, "Back-End Bound") || is_flagged(run, "Front-End Bound") ||
		      is_flagged(run, "Bad Speculation") || is_flagged(run, "CPI Rate") ||
		      is_flagged(run, "Branch Miss Rate");
	const struct {
		bool due;
		const char *analysis, *reason;
	} steps[] = {
		{ waits || switches, "threading",
		  waits ? "the threads are mostly off the CPUs, and it shows why"
			: "the threads often switch, and it shows where" },
		{ system, "system-overview", "it shows which processes use the CPUs" },
		{ faults || is_flagged(run, "LLC Misses"), "memory-access",
		  faults ? "there are many page faults, and it shows where"
			 : "the caches often miss, and it shows where" },
		{ stalls, "uarch-exploration",
		  "the cores lose many cycles, and it shows why and in which functions" },
		{ !system && busy > PARALLEL_CPUS, "hpc-performance",
		  "several threads work at once, and it shows how evenly" },
		{ true, "hotspots", "it shows which functions use the CPU time" },
	};
	json_t *names = json_array();
	ARRAY_EACH(step, steps) {
		if (!step->due)
			continue;
		sheet_advice(run->summary, "run 'sonde collect %s': %s", step->analysis,
			     step->reason);
		json_array_append_new(names, json_string(step->analysis));
	}
	json_object_set_new(run->summary, "next_analyses", names);
}
