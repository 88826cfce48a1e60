// The summary of `system-overview`: the machine's sensors over time, and CPU time by process.
#include "host/profile/builder.h"
#include "host/summary/ranking.h"
#include "host/summary/sections.h"
#include "sonde/clock.h"
#include "sonde/limits.h"

#define KIND(name) PB__READINGS__KIND__##name
#define NAME_MAX_BYTES 64

// A value, or for what counts up its growth in a second, times `scale` is in the unit.
static const struct kind {
	const char *name, *unit;
	double scale;
	const char *absence; // why a machine may lack it, if that is worth saying
} kinds[] = {
	[KIND(KILOHERTZ)] = { "CPU Frequency", "GHz", 1e-6,
			      "the target has no cpufreq driver, as is usual in a virtual machine; "
			      "with a PMU, performance-snapshot measures it" },
	[KIND(MILLICELSIUS)] = { "Temperature", "\u00b0C", 1e-3,
				 "the target shows no thermal zone or CPU sensor, as is usual in a "
				 "virtual machine; on hardware, load coretemp or k10temp" },
	[KIND(MICROJOULES)] = { "Power", "W", 1e-6,
				"the target shows no RAPL zone that this user may read; on Intel "
				"or AMD hardware, add -sudo or log in as root" },
	[KIND(SWITCHES)] = { "Context Switch Rate", "/s", 1 },
	[KIND(BUSY_NS)] = { "Busy CPUs", "", 1e-9 },
	[KIND(STEAL_NS)] = { "Stolen CPUs", "", 1e-9 },
};

struct trace {
	Pb__Readings__Kind kind;
	char *label; // " (package-0)", or empty
	bool was_read;
	uint64_t last_ns;
	double last, seconds, integral, peak;
	uint32_t series; // plus one
};

VEC_DECLARE(trace_vec, struct trace);

// Each package has a "core" and a "dram", so later namesakes are numbered.
static void traces_describe(struct trace_vec *traces, const Pb__Readings *readings)
{
	SCOPED(str_vec_deinit) struct str_vec names = { 0 };
	for (size_t i = 0; i < MIN(readings->n_sensors, SENSORS_MAX); i++) {
		const Pb__Readings__Sensor *sensor = readings->sensors[i];
		VEC_PUSH(&names,
			 str_from(sensor->name.data, MIN(sensor->name.len, NAME_MAX_BYTES)));
		size_t nth = 1;
		for (size_t j = 0; j < i; j++)
			nth += traces->at[j].kind == sensor->kind &&
			       str_eq(names.at[j], names.at[i]);
		VEC_PUSH(traces,
			 { sensor->kind, !*names.at[i] ? str_dup("")
					 : nth > 1     ? str_format(" (%s #%zu)", names.at[i], nth)
						       : str_format(" (%s)", names.at[i]) });
	}
}

static void trace_extend(struct trace *trace, struct builder *builder, uint64_t time_ns,
			 double reading)
{
	const struct kind *kind = &kinds[trace->kind];
	if (trace->was_read && time_ns > trace->last_ns) {
		double seconds = ns_to_s(time_ns - trace->last_ns);
		double value = kind->scale * (trace->kind >= KIND(MICROJOULES)
						      ? (reading - trace->last) / seconds
						      : reading);
		if (!trace->series) {
			SCOPED_FREE char *name = str_format("%s%s", kind->name, trace->label);
			trace->series = 1 + builder_series(builder, name, kind->unit);
			trace->peak = value;
		}
		builder_point(builder, trace->series - 1, time_ns / NS_PER_US, value);
		trace->seconds += seconds;
		trace->integral += value * seconds;
		trace->peak = MAX(trace->peak, value);
	}
	trace->was_read = true;
	trace->last_ns = time_ns;
	trace->last = reading;
}

static bool is_unread(const Pb__Readings *readings, size_t place)
{
	for (size_t i = 0; i < MIN(readings->n_unread, SENSORS_MAX); i++)
		if (readings->unread[i] == place)
			return true;
	return false;
}

static void traces_read(struct trace_vec *traces, const struct stream *stream,
			struct builder *builder)
{
	for (size_t i = 0; stream->begin && i < stream->readings.len; i++) {
		SCOPED_PARCEL struct parcel parcel = { 0 };
		const Pb__Readings *readings =
			stream_record(&parcel, stream->readings.at[i])->readings;
		uint64_t time_ns = stream_since_start_ns(stream, readings->time_ns);
		if (!traces->len)
			traces_describe(traces, readings);
		for (size_t j = 0; j < MIN(traces->len, readings->n_values); j++)
			if ((size_t)traces->at[j].kind < ARRAY_LEN(kinds) &&
			    !is_unread(readings, j))
				trace_extend(&traces->at[j], builder, time_ns,
					     (double)readings->values[j]);
	}
}

static void metric_add(json_t *summary, const char *name, const struct trace *trace,
		       const char *unit, double value)
{
	SCOPED_FREE char *whole = str_format("%s%s", name, trace->label);
	sheet_metric(summary, whole, unit, value);
}

static void trace_sum_up(json_t *summary, const struct trace *trace)
{
	const struct kind *kind = &kinds[trace->kind];
	SCOPED_FREE char *mean = str_format("Average %s", kind->name);
	if (trace->kind == KIND(MILLICELSIUS))
		metric_add(summary, "Peak Temperature", trace, kind->unit, trace->peak);
	else if (trace->kind == KIND(STEAL_NS))
		metric_add(summary, "Steal Time", trace, "s", trace->integral);
	else
		metric_add(summary, mean, trace, kind->unit, trace->integral / trace->seconds);
	if (trace->kind == KIND(MICROJOULES))
		metric_add(summary, "Energy", trace, "J", trace->integral);
	if (trace->kind == KIND(SWITCHES))
		sheet_count(summary, "Context Switches",
			    (uint64_t)MIN(MAX(trace->integral + 0.5, 0), 1e18));
}

static void add_sensors(json_t *summary, const struct findings *findings)
{
	struct trace_vec traces = { 0 };
	bool found[ARRAY_LEN(kinds)] = { 0 };
	traces_read(&traces, findings->stream, findings->builder);
	for (size_t i = 0; i < traces.len; i++) {
		if (traces.at[i].series) {
			found[traces.at[i].kind] = true;
			trace_sum_up(summary, &traces.at[i]);
		}
		free(traces.at[i].label);
	}
	for (size_t kind = 0; kind < ARRAY_LEN(kinds); kind++)
		if (!found[kind] && kinds[kind].absence)
			sheet_unavailable(summary,
					  kind == KIND(MICROJOULES) ? "Energy" : kinds[kind].name,
					  "%s",
					  found[KIND(BUSY_NS)] ? kinds[kind].absence
							       : "the run ended before a second "
								 "reading; collect for longer");
	VEC_FREE(&traces);
}

static void add_processes(json_t *summary, const struct findings *findings)
{
	const struct builder *builder = findings->builder;
	SCOPED(ranking_deinit) struct ranking processes = { 0 };
	for (size_t i = 0; i < builder->sample_thread.len; i++) {
		uint32_t thread = builder->sample_thread.at[i];
		ranking_add(&processes, builder->thread_process.at[thread],
			    builder->thread_pid.at[thread], builder->sample_weight_ns.at[i], 0);
	}
	size_t shown = ranking_finish(&processes);
	if (!shown)
		return;
	json_t *table = sheet_table(summary, "Processes");
	sheet_column(table, "Process", "");
	sheet_column(table, "CPU Time", "s");
	sheet_column(table, "Share", "%");
	sheet_column(table, "PID", "");
	for (const struct rank *rank = processes.ranks.at; shown--; rank++) {
		SCOPED_FREE char *pid = str_format("%u", rank->second_key);
		json_t *row = sheet_row(table);
		json_array_append_new(row, json_text(builder_text(builder, rank->key)));
		json_array_append_new(row, sheet_real(ns_to_s(rank->ns)));
		json_array_append_new(row, sheet_real(100 * (double)rank->ns /
						      (double)MAX(findings->account->total_ns, 1)));
		json_array_append_new(row, json_text(pid));
	}
}

void system_section(json_t *summary, const struct findings *findings)
{
	add_sensors(summary, findings);
	add_processes(summary, findings);
}
