#include "host/profile/few_samples.h"

#include <math.h>

#include "host/profile/scan.h"

// In 19 runs of 20, a share that is drawn from N samples is within this many points over the root
// of N.
#define POINTS_OF_ONE_SAMPLE 98
#define POINTS_THAT_MATTER 10
#define ENOUGH_SAMPLES 100

// Time that was counted and not sampled is not subject to chance.
static char *sentence_make(uint64_t samples, double sampled_part)
{
	double points = samples ? POINTS_OF_ONE_SAMPLE / sqrt((double)samples) * sampled_part : 0;
	if (points < POINTS_THAT_MATTER)
		return NULL;
	return str_format(
		"these shares come from only %u sample%s, so each may be off by %.0f "
		"percentage points; profile a longer run, or lower -knob sampling-interval",
		(unsigned)samples, samples == 1 ? "" : "s", points);
}

char *few_samples_of_summary(const json_t *summary)
{
	uint64_t all = json_get_count(summary, "samples");
	uint64_t of_time = all - MIN(all, json_get_count(summary, "event_samples"));
	double sampled_s = (double)of_time * json_get_number(summary, "sampling_interval_s");
	double cpu_time_s = json_get_number(summary, "cpu_time_s");
	return sentence_make(of_time ? of_time : all,
			     sampled_s > 0 && cpu_time_s > sampled_s ? sampled_s / cpu_time_s : 1);
}

char *few_samples_of_query(const struct profile *profile, const struct query *query)
{
	const Pb__Profile *in = profile->table;
	uint64_t samples = 0;
	double sampled = 0;
	double all = 0;
	if (metric_lasts(profile, query->metric) || query_is_of_tasks(query))
		return NULL;
	SCOPED_SCAN struct scan scan;
	scan_init(&scan, profile, query);
	for (const struct entry *entry; samples < ENOUGH_SAMPLES && (entry = scan_next(&scan));) {
		if (entry->metric != query->metric)
			continue;
		bool is_sample =
			in->function_kind[in->location_function[entry->subject.location]] !=
			FUNCTION_UNSAMPLED;
		samples += is_sample;
		sampled += is_sample ? (double)entry->weight : 0;
		all += (double)entry->weight;
	}
	return sentence_make(samples, all > 0 ? sampled / all : 0);
}
