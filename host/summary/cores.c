#include "host/summary/cores.h"

#include "sonde/clock.h"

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

double cores_busy_seconds(const struct builder *builder, const struct core_share *streams,
			  size_t count)
{
	SCOPED_FREE uint32_t *core_of = mem_zalloc(CPUS_MAX, sizeof(*core_of));
	SCOPED(map_deinit) struct map busy = { 0 };
	SCOPED(map_deinit) struct map sampled = { 0 };
	double cpu_seconds = 0;
	// A busy CPU has one or two samples in each slot, since its timers are up to a fifth off.
	uint64_t slot_us = MAX(streams->interval_us * 6 / 5, 1);
	siblings_read(streams->siblings, core_of);
	for (const struct core_share *stream = streams; stream < streams + count; stream++) {
		cpu_seconds += stream->cpu_seconds;
		for (size_t i = stream->first_sample; i < stream->end_sample && *streams->siblings;
		     i++) {
			if (builder->sample_cpu.at[i] >= CPUS_MAX)
				continue;
			uint64_t slot = builder->sample_time_us.at[i] / slot_us;
			map_claim(&busy, core_of[builder->sample_cpu.at[i]], slot)->value = 1;
			map_claim(&sampled,
				  (uint64_t)(stream - streams) * CPUS_MAX +
					  builder->sample_cpu.at[i],
				  slot)
				->value = 1;
		}
	}
	return cpu_seconds * (sampled.len ? (double)busy.len / (double)sampled.len : 1);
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
		.cpu_seconds = run->busy_seconds,
		.siblings = run->machine.smt ? text : "",
	};
	double busy = cores_busy_seconds(builder, &all, 1) / run->seconds;
	json_t *details = sheet_metric(run->summary, "Physical Core Utilization", "%",
				       MIN(100 * busy / (double)cores.len, 100));
	json_object_set_new(details, "cores", sheet_integer(cores.len));
	if (run->machine.smt)
		json_object_set_new(details, "siblings", json_text(text));
}
