// DRAM bandwidth, from what the memory controllers had counted at each reading.
#include "host/pmu/needs.h"
#include "host/summary/measured.h"
#include "sonde/clock.h"

#define TITLE "DRAM Bandwidth"
// The controllers are read one after the other, so a shorter stretch is mostly error.
#define STRETCH_MIN_S 0.05

static const char *const ways[] = { "DRAM Read Bandwidth", "DRAM Write Bandwidth" };

struct traffic {
	double seconds;	     // for which the controllers were counting
	double gigabytes[2]; // read, and written
};

// Each uncore group of these analyses is a controller's reads and then its writes. A sum that
// lacks a controller would be wrong, so it gives the first one that has a problem.
static const struct event_count *traffic_sum(const struct event_counts *counts,
					     struct traffic *traffic)
{
	for (size_t i = 0; i < counts->len; i++) {
		const struct event_count *count = &counts->at[i];
		if (!count->group->uncore)
			continue;
		if (count->problem)
			return count;
		// The time is summed over the CPUs that the group is open on, one in each package.
		SCOPED_FREE char *cpus = pb_to_text(count->group->cpus);
		traffic->seconds =
			ns_to_s(count->enabled_ns) / (double)MAX(cpu_list_count(cpus), 1);
		traffic->gigabytes[count->event != count->group->events[0]] +=
			count->value * DRAM_BYTES_PER_COUNT / 1e9;
	}
	return NULL;
}

// Gives the highest rate; 0 if the run was too short for one.
static double series_add(struct measured *run)
{
	const struct stream *stream = run->findings->stream;
	struct builder *builder = run->findings->builder;
	struct traffic before = { 0 };
	double peak = 0;
	for (size_t i = 0; i < stream->all_counts.len; i++) {
		SCOPED_PARCEL struct parcel parcel = { 0 };
		SCOPED(event_counts_deinit) struct event_counts counts = { 0 };
		const Pb__Record *record = stream_record(&parcel, stream->all_counts.at[i]);
		if (!record || record->counts->time_ns < stream->begin->time_ns)
			continue;
		struct traffic now = { 0 };
		event_counts_init(&counts, stream->begin->plan, record->counts);
		if (traffic_sum(&counts, &now) || now.seconds < before.seconds + STRETCH_MIN_S)
			continue;
		double both = 0;
		for (size_t way = 0; way < ARRAY_LEN(ways); way++) {
			double rate = MAX(now.gigabytes[way] - before.gigabytes[way], 0) /
				      (now.seconds - before.seconds);
			builder_point(builder, builder_series(builder, ways[way], "GB/s"),
				      (record->counts->time_ns - stream->begin->time_ns) /
					      NS_PER_US,
				      rate);
			both += rate;
		}
		peak = MAX(peak, both);
		before = now;
	}
	return peak;
}

void bandwidth_add(struct measured *run)
{
	SCOPED(events_deinit) struct events wanted = { 0 };
	SCOPED(err_release) struct err *absent = needs_of_bandwidth(&run->machine, &wanted);
	struct traffic all = { 0 };
	const struct event_count *failed = traffic_sum(&run->counts, &all);
	double total = all.gigabytes[0] + all.gigabytes[1];
	if (absent || failed || total <= 0 || all.seconds <= 0) {
		sheet_unavailable(
			run->summary, TITLE, "%s",
			absent	 ? absent->message
			: failed ? failed->problem
				 : "the memory controllers counted nothing; use bare metal");
		return;
	}
	sheet_metric(run->summary, TITLE, "GB/s", total / all.seconds);
	for (size_t way = 0; way < ARRAY_LEN(ways); way++)
		json_object_set_new(sheet_metric(run->summary, ways[way], "GB/s",
						 all.gigabytes[way] / all.seconds),
				    "level", json_integer(1));
	double peak = series_add(run);
	if (peak > 0)
		sheet_metric(run->summary, "Peak DRAM Bandwidth", "GB/s", peak);
}
