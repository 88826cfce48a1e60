// Warns, in every summary, of what kept the CPUs from the work or the samples from the profile.
#include "host/base/text.h"
#include "host/summary/sections.h"
#include "sonde/clock.h"

#define MATTERS_PERCENT 5.0
// Steal time is counted in ticks of up to 10 ms.
#define STEAL_MIN_NS (50 * NS_PER_MS)
#define QUOTA_MIN_NS (10 * NS_PER_MS)

void hindrance_section(json_t *summary, const struct findings *findings)
{
	const Pb__Counters *counters = findings->stream->counters;
	if (!counters)
		return;
	double wanted = (double)counters->steal_ns + (double)counters->busy_ns;
	if (counters->steal_ns >= STEAL_MIN_NS &&
	    100 * (double)counters->steal_ns >= MATTERS_PERCENT * wanted)
		sheet_warn(
			summary,
			"the hypervisor withheld %.0f%% of the time that the CPUs had work (%.3f "
			"s of steal time), so times are too long; measure on a quieter host",
			100 * (double)counters->steal_ns / wanted, ns_to_s(counters->steal_ns));
	if (counters->thermal_throttles)
		sheet_warn(summary,
			   "the CPUs were throttled for heat during the run (%s reports), so times "
			   "are too long; improve the cooling, or limit the frequency",
			   text_count(counters->thermal_throttles).text);
	if (counters->cgroup_throttled_ns >= QUOTA_MIN_NS)
		sheet_warn(summary,
			   "the program's control group was throttled for %.3f s by its CPU quota; "
			   "raise cpu.max, or the container's CPU limit",
			   ns_to_s(counters->cgroup_throttled_ns));
	if (counters->event_lost && findings->stream->begin &&
	    !findings->stream->begin->plan->waits)
		sheet_warn(summary,
			   "%s samples of events were lost because the agent could not keep up, so "
			   "their counts by function are too low; sample them less often, or lower "
			   "-knob stack-size",
			   text_count(counters->event_lost).text);
}
