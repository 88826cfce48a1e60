#include "host/finalize/cores.h"

#include "host/finalize/whole.h"
#include "sonde/clock.h"

struct core_share {
	uint64_t host;
	size_t first_sample, end_sample;
	uint64_t interval_us;
	double cpu_seconds, cores;
	char *siblings; // the CPUs of each core; empty with one to a core
};

static void siblings_read(const char *siblings, uint32_t *core_of)
{
	SCOPED(str_vec_deinit) struct str_vec cores = { 0 };
	str_vec_split(&cores, siblings, " \n");
	for (uint32_t core = 0; core < MIN(cores.len, CPUS_MAX); core++) {
		struct u32_vec cpus = { 0 };
		cpu_list_parse(cores.at[core], &cpus);
		for (size_t i = 0; i < cpus.len; i++)
			core_of[cpus.at[i]] = core;
		VEC_FREE(&cpus);
	}
}

// Of streams on one host.
static double core_seconds(const struct builder *builder, const struct core_share *streams,
			   size_t count)
{
	SCOPED_FREE uint32_t *core_of = mem_zalloc(CPUS_MAX, sizeof(*core_of));
	SCOPED(map_deinit) struct map busy = { 0 };
	uint64_t sampled = 0;
	double cpu_seconds = 0;
	siblings_read(streams->siblings, core_of);
	for (const struct core_share *stream = streams; stream < streams + count; stream++) {
		cpu_seconds += stream->cpu_seconds;
		for (size_t i = stream->first_sample; i < stream->end_sample && *streams->siblings;
		     i++) {
			if (builder->sample_cpu.at[i] >= CPUS_MAX)
				continue;
			map_claim(&busy, core_of[builder->sample_cpu.at[i]],
				  builder->sample_time_us.at[i] / MAX(streams->interval_us, 1))
				->value = 1;
			sampled++;
		}
	}
	return cpu_seconds * (sampled ? (double)busy.len / (double)sampled : 1);
}

void cores_add(struct measured *run)
{
	const struct builder *builder = run->findings->builder;
	SCOPED_FREE char *text = facts_text(run->machine.facts, "topology.cores");
	SCOPED(str_vec_deinit) struct str_vec cores = { 0 };
	str_vec_split(&cores, text, " \n");
	if (!cores.len || measured_cpus(run) != run->machine.cpus || run->seconds <= 0)
		return;
	struct core_share all = {
		.end_sample = builder->sample_cpu.len,
		.interval_us = run->findings->stream->begin->plan->period_ns / NS_PER_US,
		.cpu_seconds = run->cpu_seconds,
		.siblings = run->machine.smt ? text : "",
	};
	double busy = core_seconds(builder, &all, 1) / run->seconds;
	json_t *details = sheet_metric(run->summary, "Physical Core Utilization", "%",
				       MIN(100 * busy / (double)cores.len, 100));
	json_object_set_new(details, "cores", sheet_integer(cores.len));
	if (run->machine.smt)
		json_object_set_new(details, "siblings", json_text(text));
}

void core_shares_add(struct core_shares *shares, const struct member *member, const json_t *summary,
		     const json_t *details)
{
	double interval_s = summary_get_number(summary, "sampling_interval_s");
	const char *time_key = json_object_get(summary, "counted_cpu_time_s") ? "counted_cpu_time_s"
									      : "cpu_time_s";
	VEC_PUSH(&shares->streams,
		 { member->host, member->first_sample, member->end_sample, summary_us(interval_s),
		   summary_get_number(summary, time_key), summary_get_number(details, "cores"),
		   str_dup(json_get_text(details, "siblings")) });
}

static int host_compare(const void *a, const void *b)
{
	return ORDER(((const struct core_share *)a)->host, ((const struct core_share *)b)->host);
}

double core_shares_percent(const struct core_shares *shares, const struct builder *builder,
			   double seconds)
{
	const struct core_share *streams = shares->streams.at;
	double busy = 0;
	double cores = 0;
	VEC_SORT(&shares->streams, host_compare);
	for (size_t first = 0, end = 0; first < shares->streams.len; first = end) {
		while (end < shares->streams.len && streams[end].host == streams[first].host)
			end++;
		busy += core_seconds(builder, streams + first, end - first) / seconds;
		cores += streams[first].cores;
	}
	return MIN(100 * busy / cores, 100);
}

void core_shares_deinit(struct core_shares *shares)
{
	for (size_t i = 0; i < shares->streams.len; i++)
		free(shares->streams.at[i].siblings);
	VEC_FREE(&shares->streams);
}
