#include "host/summary/summary.h"

#include "host/analysis/analysis.h"
#include "host/summary/sections.h"
#include "host/summary/sheet.h"
#include "sonde/clock.h"

static json_t *target_json(struct facts facts)
{
	SCOPED_FREE char *online = facts_text(facts, "/sys/devices/system/cpu/online");
	SCOPED_FREE char *cpu = cpuinfo_name(facts);
	json_int_t count = cpu_list_count(online) ? (json_int_t)cpu_list_count(online)
						  : facts_number(facts, "agent.cpus", 0);
	return json_pack("{s:o, s:o, s:o, s:o, s:I}", "hostname",
			 sheet_fact(facts, "uname.nodename"), "arch",
			 sheet_fact(facts, "agent.arch"), "kernel",
			 sheet_fact(facts, "uname.release"), "cpu", json_text(cpu), "cpus", count);
}

static char *stop_reason(const struct findings *findings, const struct ending *ending)
{
	const Pb__End *end = findings->stream->end;
	if (!end)
		return str_dup("the raw data ends before the collection did");
	if (end->reason != PB__STOP_REASON__STOP_EXITED)
		return str_dup(stop_reason_text(end->reason));
	return ending->has_status ? ending_outcome_text(ending) : str_dup("the process exited");
}

static const char *stopped_by(const Pb__End *end)
{
	switch (end ? end->reason : PB__STOP_REASON__STOP_CONTROLLER_LOST) {
	case PB__STOP_REASON__STOP_EXITED:
		return "exit";
	case PB__STOP_REASON__STOP_REQUESTED:
	case PB__STOP_REASON__STOP_INTERRUPTED:
	case PB__STOP_REASON__STOP_DURATION:
	case PB__STOP_REASON__STOP_DETACHED:
		return "request";
	default:
		return "failure";
	}
}

// A program that was never seen to end still ran when it was last heard of.
static void ending_find(const struct findings *findings, struct ending *ending)
{
	const Pb__Begin *begin = findings->stream->begin;
	SCOPED_JSON json_t *later = ending_to_json(&findings->receipt->ending);
	if (later) {
		ending_from_json(ending, later);
	} else if (findings->stream->end) {
		ending_from_record(ending, findings->stream->end);
	} else if (begin && begin->subject == PB__SUBJECT__SUBJECT_LAUNCHED &&
		   result_is_live(findings->result)) {
		ending->running = 1;
		VEC_PUSH(&ending->running_pids, begin->pid);
	}
}

static void add_ending(json_t *summary, const struct findings *findings,
		       const struct ending *ending)
{
	const Pb__Begin *begin = findings->stream->begin;
	json_t *pids = json_array();
	SCOPED_FREE char *text = ending_text(ending);
	bool is_launched = begin && begin->pid && begin->subject == PB__SUBJECT__SUBJECT_LAUNCHED;
	VEC_EACH(pid, &ending->running_pids)
		json_array_append_new(pids, json_integer(*pid));
	json_object_set_new(summary, "stopped_by", json_string(stopped_by(findings->stream->end)));
	json_object_set_new(summary, "program_end", is_launched ? json_text(text) : json_null());
	json_object_set_new(summary, "left_running", pids);
	json_object_set_new(summary, "dropped_output_bytes",
			    sheet_integer(findings->receipt->dropped_output_bytes));
}

static bool is_partial(const struct findings *findings)
{
	const struct stream *stream = findings->stream;
	return !stream->begin || !stream->end || stream->damaged_bytes || stream->missing_records ||
	       findings->tally->undecodable || findings->receipt->failure ||
	       (stream->counters && stream->counters->spool_lost) ||
	       stream->end->reason == PB__STOP_REASON__STOP_AGENT_SIGNAL;
}

static uint64_t elapsed_ns(const struct findings *findings)
{
	const struct stream *stream = findings->stream;
	uint64_t counted_ns = stream->begin && stream->counters
				      ? stream_since_start_ns(stream, stream->counters->time_ns)
				      : 0;
	return stream->end && counted_ns
		       ? counted_ns
		       : MAX(counted_ns, findings->tally->last_time_us * NS_PER_US);
}

static void set_count(json_t *object, const char *key, uint64_t count)
{
	json_object_set_new(object, key, sheet_integer(count));
}

static void set_seconds(json_t *object, const char *key, uint64_t ns)
{
	json_object_set_new(object, key, json_real(us_to_s(ns / NS_PER_US)));
}

static void add_receipt(json_t *summary, const struct findings *findings)
{
	const struct tally *tally = findings->tally;
	const Pb__Counters *counters = findings->stream->counters;
	json_t *stacks = json_object();
	json_t *agent = json_object();
	set_count(summary, "samples", tally->samples);
	if (tally->event_samples)
		set_count(summary, "event_samples", tally->event_samples);
	// With waits, what the same counter has lost are the stacks of switches, which are no
	// samples.
	const Pb__Begin *begin = findings->stream->begin;
	uint64_t events_lost = counters && begin && !begin->plan->waits ? counters->event_lost : 0;
	set_count(summary, "lost_samples", findings_lost_samples(findings) + events_lost);
	set_count(summary, "unresolved_samples", tally->unresolved);
	set_count(stacks, "complete", tally->stacks[STACK_COMPLETE]);
	set_count(stacks, "joined", tally->stacks[STACK_JOINED]);
	set_count(stacks, "truncated", tally->stacks[STACK_TRUNCATED]);
	json_object_set_new(summary, "stacks", stacks);
	set_count(summary, "wire_bytes", findings->receipt->wire_bytes);
	set_count(summary, "fetched_bytes", findings->receipt->fetched_bytes);
	set_count(summary, "uploaded_agent_bytes", findings->receipt->uploaded_agent_bytes);
	set_count(summary, "reconnections", findings->receipt->reconnections);
	if (counters) {
		set_seconds(agent, "cpu_time_s", counters->agent_cpu_ns);
		set_count(agent, "peak_rss_bytes", counters->agent_peak_rss_bytes);
	} else {
		json_object_set_new(agent, "cpu_time_s", json_null());
		json_object_set_new(agent, "peak_rss_bytes", json_null());
	}
	json_object_set_new(summary, "agent", agent);
}

static json_t *subject_json(const Pb__Begin *begin)
{
	SCOPED_FREE char *name = str_from(begin->name.data, MIN(begin->name.len, 200));
	if (begin->subject == PB__SUBJECT__SUBJECT_SYSTEM)
		return json_pack("{s:s, s:o}", "kind", "system", "cpus",
				 json_text(*name ? name : "all"));
	if (begin->subject == PB__SUBJECT__SUBJECT_ATTACHED)
		return json_pack("{s:s, s:I, s:o}", "kind", "attached", "pid",
				 (json_int_t)begin->pid, "name", json_text(name));
	return json_pack("{s:s, s:I}", "kind", "launched", "pid", (json_int_t)begin->pid);
}

// What was sampled, and when.
static void add_course(json_t *summary, const struct findings *findings)
{
	const struct stream *stream = findings->stream;
	json_t *marks = json_array();
	json_t *pauses = json_array();
	json_t *pause = NULL;
	VEC_EACH(mark, &stream->marks) {
		if (!stream->begin)
			break;
		uint64_t at_ns = stream_since_start_ns(stream, mark->time_ns);
		if (mark->kind == PB__MARK__KIND__USER) {
			json_t *entry = json_pack("{s:o}", "label", json_text(mark->label));
			set_seconds(entry, "time_s", at_ns);
			json_array_append_new(marks, entry);
		} else if (mark->kind == PB__MARK__KIND__PAUSE) {
			json_array_append_new(pauses, pause = json_object());
			set_seconds(pause, "begin_s", at_ns);
			set_seconds(pause, "end_s", elapsed_ns(findings));
		} else if (pause) {
			set_seconds(pause, "end_s", at_ns);
		}
	}
	json_object_set_new(summary, "marks", marks);
	json_object_set_new(summary, "pauses", pauses);
	if (stream->begin)
		json_object_set_new(summary, "subject", subject_json(stream->begin));
	if (stream->begin && stream->begin->ring_buffer_ns)
		set_seconds(summary, "ring_buffer_s", stream->begin->ring_buffer_ns);
	if (stream_baseline(stream))
		set_seconds(summary, "ring_buffer_begin_s",
			    stream_since_start_ns(stream, stream_baseline(stream)->time_ns));
	if (findings->account->counted_ns)
		set_seconds(summary, "counted_cpu_time_s", findings->account->counted_ns);
}

json_t *summary_make(const struct findings *findings)
{
	const struct stream *stream = findings->stream;
	const json_t *meta = findings->result->meta;
	SCOPED(ending_deinit) struct ending ending = { 0 };
	ending_find(findings, &ending);
	SCOPED_FREE char *reason = stop_reason(findings, &ending);
	json_t *summary = json_pack(
		"{s:s, s:s, s:s, s:s, s:o, s:O?}", "analysis", json_get_text(meta, "analysis"),
		"status", is_partial(findings) ? "partial" : "complete", "stop_reason", reason,
		"sampler", sampler_name(stream->begin ? stream->begin->plan->sampler : 0),
		"exit_code",
		ending.has_status ? json_integer(ending_exit_code(&ending)) : json_null(),
		"command", json_object_get(meta, "command"));
	add_ending(summary, findings, &ending);
	set_seconds(summary, "elapsed_s", elapsed_ns(findings));
	set_seconds(summary, "cpu_time_s", findings->account->total_ns);
	set_seconds(summary, "paused_s", stream->counters ? stream->counters->paused_ns : 0);
	add_course(summary, findings);
	set_seconds(summary, "sampling_interval_s",
		    stream->begin ? stream->begin->plan->period_ns : findings->tally->period_ns);
	json_object_set_new(summary, "stacks_collected",
			    json_boolean(!stream->begin || stream->begin->plan->stack_bytes ||
					 stream->begin->plan->call_chain));
	add_receipt(summary, findings);
	json_object_set_new(summary, "targets",
			    json_pack("[o]", target_json(stream_facts(stream))));
	json_object_set_new(summary, "metrics", json_object());
	json_object_set_new(summary, "unavailable", json_object());
	json_object_set_new(summary, "warnings", json_array());
	summary_warn(summary, findings, &ending);
	sections_add(summary, findings);
	return summary;
}
