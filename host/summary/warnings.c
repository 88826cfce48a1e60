// Warns of what is missing from the data, or makes its samples misleading.
#include "host/base/text.h"
#include "host/pmu/rights.h"
#include "host/profile/few_samples.h"
#include "host/summary/sheet.h"
#include "host/summary/summary.h"
#include "sonde/clock.h"

#define TRUNCATION_MATTERS_PERCENT 1.0
#define PROTECTION_MATTERS_PERCENT 0.5
#define KERNEL_MATTERS_PERCENT 20.0
#define LATE_LOOKS_MATTER_PERCENT 3
#define LATE_LOOKS_SAMPLES_MIN 200
#define LISTED_NAMES 3
#define NAME_BYTES 64
#define FEW_SAMPLES 20
#define LONGEST_TICK_NS (10 * NS_PER_MS) // a throttled event is let go at the next tick

static void warn_of_data(json_t *summary, const struct findings *findings)
{
	const struct stream *stream = findings->stream;
	if (findings->receipt->failure)
		sheet_warn(summary, "the result is partial: %s", findings->receipt->failure);
	else if (!stream->end && findings->is_rank)
		sheet_warn(summary,
			   "the result is partial: its raw data has no end, because the rank was "
			   "killed or still runs; what is there is reported");
	else if (!stream->end && result_is_live(findings->result))
		sheet_warn(summary, "the result is partial: its raw data has no end yet; if no "
				    "'sonde collect' is "
				    "running for it, 'sonde command reconnect' gets the rest");
	else if (!stream->end)
		sheet_warn(summary,
			   "the result is partial: its raw data has no end, because it was cut "
			   "short; what is there is reported");
	if (stream->mapping.len < findings->receipt->stream_bytes)
		sheet_warn(summary,
			   "the raw data was cut from %s to %s bytes, and %s samples are lost; "
			   "restore the result from a copy, if there is one",
			   text_count(findings->receipt->stream_bytes).text,
			   text_count(stream->mapping.len).text,
			   text_count(findings_lost_samples(findings)).text);
	// A stream that was cut off ends in the middle of a frame.
	if (stream->missing_records || findings->tally->undecodable ||
	    (stream->damaged_bytes &&
	     (stream->end || stream->mapping.len == findings->receipt->stream_bytes)))
		sheet_warn(summary,
			   "the raw data is damaged: %s of it cannot be read, and %s samples are "
			   "lost; "
			   "restore the result from a copy, if there is one",
			   text_bytes(stream->damaged_bytes).text,
			   text_count(findings_lost_samples(findings)).text);
}

static const char *unsampled_cause(const struct findings *findings)
{
	const Pb__Begin *begin = findings->stream->begin;
	const Pb__Counters *counters = findings->stream->counters;
	const struct account *account = findings->account;
	if (counters->threads > counters->threads_covered)
		return "it was used by threads that had no event at the time";
	if (counters->cpus_rejoined)
		return "a CPU came into use, and is sampled only from the next half second on";
	if (!findings->tally->samples &&
	    account->unsampled_ns > FEW_SAMPLES * begin->plan->period_ns && counters->tasks == 1)
		return "the event opened, but never fired; the target's kernel or hypervisor "
		       "lacks a working high-resolution timer, so try -knob sampling-mode=ptrace";
	if (counters->throttles * LONGEST_TICK_NS * 2 >= account->unsampled_ns)
		return "the kernel throttled sampling; raise -knob sampling-interval, or "
		       "kernel.perf_event_max_sample_rate";
	if (begin->reach == PB__REACH__REACH_TASKS &&
	    counters->tasks * begin->plan->period_ns * 2 >= account->unsampled_ns)
		return "each task ends with part of an interval unsampled, and there were many; "
		       "lower -knob sampling-interval, add -sudo or log in as root";
	if (account->protected_ns && counters->unfollowed_ns * 2 >= account->unsampled_ns &&
	    counters->late_look_percent < LATE_LOOKS_MATTER_PERCENT)
		return "it may be that of further protected processes, which ended or left their "
		       "parents before the agent saw them";
	if (begin->plan->sampler == PB__SAMPLER__SAMPLER_PTRACE)
		return "the tracer came too late, as on a crowded machine; collect when it is "
		       "quieter, or with -knob sampling-mode=sw where that is allowed";
	return "the target's timer ran late, as on a busy hypervisor; a longer -knob "
	       "sampling-interval misses less";
}

// The kernel does not say whose samples it dropped, and an event on a CPU takes everyone's.
static void warn_of_full_rings(json_t *summary, const struct findings *findings)
{
	const Pb__Begin *begin = findings->stream->begin;
	uint64_t lost = findings->account->ring_lost;
	uint64_t taken = findings->tally->samples + findings->account->lost_samples;
	SCOPED_FREE char *share = begin->reach == PB__REACH__REACH_CPUS &&
						  begin->subject != PB__SUBJECT__SUBJECT_SYSTEM
					  ? str_dup("of any process on the same CPUs")
					  : str_format("%.1f%%", sheet_percent(lost, taken));
	sheet_warn(summary,
		   "%s samples (%s) were lost because the agent could not keep up; raise "
		   "-knob sampling-interval, or lower -knob stack-size",
		   text_count(lost).text, share);
}

static void warn_of_loss(json_t *summary, const struct findings *findings)
{
	const Pb__Counters *counters = findings->stream->counters;
	const struct account *account = findings->account;
	if (!counters || !findings->stream->begin)
		return;
	if (account->ring_lost)
		warn_of_full_rings(summary, findings);

	SCOPED_FREE char *problem =
		str_from(counters->spool_problem.data, MIN(counters->spool_problem.len, 100));
	if (counters->spool_lost)
		sheet_warn(summary,
			   "%s samples were lost because the link was too slow and the target's "
			   "spool was full%s%s%s; give -target-tmp-dir a folder with room, or "
			   "raise -knob sampling-interval",
			   text_count(counters->spool_lost).text, *problem ? " (" : "", problem,
			   *problem ? ")" : "");
	if (counters->sideband_lost)
		sheet_warn(
			summary,
			"%s records about new tasks and mappings were lost, so short processes may "
			"lack names; raise 'ulimit -l' on the target",
			text_count(counters->sideband_lost).text);
	if (account->unsampled_ns <= 2 * account->lost_samples * findings->tally->period_ns)
		return;
	sheet_warn(summary,
		   "%.3f s of CPU time (%.0f%%) has no samples, and is shown as [not sampled]: %s",
		   ns_to_s(account->unsampled_ns),
		   sheet_percent(account->unsampled_ns, account->total_ns),
		   unsampled_cause(findings));
}

static bool protection_matters(const struct findings *findings)
{
	const struct account *account = findings->account;
	return account->protected_ns && sheet_percent(account->protected_ns, account->total_ns) >=
						PROTECTION_MATTERS_PERCENT;
}

static void warn_of_protection(json_t *summary, const struct findings *findings)
{
	const Pb__Counters *counters = findings->stream->counters;
	const Pb__Begin *begin = findings->stream->begin;
	const struct account *account = findings->account;
	SCOPED_BUF struct buf names = { 0 };
	for (size_t i = 0; i < MIN(counters->n_protected_names, LISTED_NAMES); i++) {
		buf_put_text(&names, i ? ", " : " (");
		buf_put(&names, counters->protected_names[i].data,
			MIN(counters->protected_names[i].len, NAME_BYTES));
	}
	if (names.len)
		buf_put_text(&names,
			     counters->n_protected_names > LISTED_NAMES ? " and others)" : ")");
	bool traces = begin->plan->sampler == PB__SAMPLER__SAMPLER_PTRACE;
	sheet_warn(
		summary,
		"%.3f s of CPU time (%.0f%%) %s: it was used by processes%s that the kernel "
		"protects from profilers, since they run a set-user-id, set-group-id, "
		"file-capability or unreadable file%s, or by their children; %s",
		ns_to_s(account->protected_ns),
		sheet_percent(account->protected_ns, account->total_ns),
		begin->plan->sampler == PB__SAMPLER__SAMPLER_NONE
			? "has no counts of events"
			: "is shown as [protected, not sampled]",
		buf_text(&names), traces ? " or refuse debuggers" : "",
		begin->subject == PB__SUBJECT__SUBJECT_ATTACHED && !traces
			? "with -sudo, attach to such a process itself, or sample the whole system"
			: "add -sudo, or log in as root");
}

static void warn_of_no_samples(json_t *summary, const struct findings *findings)
{
	const Pb__Begin *begin = findings->stream->begin;
	const Pb__Counters *counters = findings->stream->counters;
	uint64_t elapsed_ns = stream_since_start_ns(findings->stream, counters->time_ns);
	uint64_t watched_ns = elapsed_ns - MIN(elapsed_ns, counters->paused_ns);
	uint64_t period_ns = begin->plan->period_ns;
	bool exited = findings->stream->end->reason == PB__STOP_REASON__STOP_EXITED;
	const char *who = begin->subject == PB__SUBJECT__SUBJECT_LAUNCHED ? "program" : "process";
	double used_ms = ns_to_s(counters->task_clock_ns) * 1000;
	if (counters->paused_ns && watched_ns < period_ns)
		sheet_warn(summary,
			   "no samples were taken: the collection was paused throughout; use "
			   "'sonde command resume', or a shorter -resume-after");
	else if (findings->account->kernel_ns > FEW_SAMPLES * period_ns)
		sheet_warn(summary,
			   "no samples were taken: the %s ran only in the kernel, where this user "
			   "is not "
			   "permitted to sample",
			   who);
	else if (findings->account->unsampled_ns > FEW_SAMPLES * period_ns)
		sheet_warn(summary,
			   "no samples were taken, though the kernel counted %.1f ms of CPU time",
			   used_ms);
	else if (begin->subject == PB__SUBJECT__SUBJECT_SYSTEM)
		sheet_warn(summary,
			   "no samples were taken: the CPUs were idle; collect while there is "
			   "work, or check -cpu-mask");
	else if (watched_ns > FEW_SAMPLES * MAX(counters->task_clock_ns, period_ns))
		sheet_warn(summary,
			   "no samples were taken: the %s slept or waited, and used only %.1f ms "
			   "of CPU "
			   "time in %.3f s; collect while it has work to do",
			   who, used_ms, ns_to_s(watched_ns));
	else
		sheet_warn(
			summary,
			"no samples were taken: the %s used only %.1f ms of CPU time before %s, "
			"and a "
			"sample is due every %g ms of it%s; profile a longer run, or lower -knob "
			"sampling-interval",
			who, used_ms, exited ? "it exited" : "the stop", ns_to_s(period_ns) * 1000,
			begin->plan->sample_kernel ? "" : " outside the kernel");
}

static void warn_of_coverage(json_t *summary, const struct findings *findings)
{
	const struct stream *stream = findings->stream;
	const struct tally *tally = findings->tally;
	double in_kernel = sheet_percent(findings->account->kernel_ns, findings->account->total_ns);
	double truncated = sheet_percent(tally->stacks[STACK_TRUNCATED], tally->samples);
	if (!tally->samples && !findings_lost_samples(findings) && stream->counters &&
	    stream->begin && stream->end && !protection_matters(findings))
		warn_of_no_samples(summary, findings);
	if (stream->counters && stream->counters->threads > stream->counters->threads_covered)
		sheet_warn(
			summary,
			"there were descriptors for only %s of the %s threads, so the busiest were "
			"sampled, and one that wakes up is missed for a moment; raise 'ulimit -Hn' "
			"on "
			"the target, add -sudo or log in as root",
			text_count(stream->counters->threads_covered).text,
			text_count(stream->counters->threads).text);
	if (stream->counters && tally->samples >= LATE_LOOKS_SAMPLES_MIN &&
	    stream->counters->late_look_percent >= LATE_LOOKS_MATTER_PERCENT)
		sheet_warn(
			summary,
			"the tracer had to wait for a CPU, and at %u%% of its looks came only once "
			"the "
			"thread slept, so short bursts of work, and the start of each, have too "
			"small a share; "
			"leave it a free CPU, or use -knob sampling-mode=sw where that is allowed",
			stream->counters->late_look_percent);
	if (in_kernel >= KERNEL_MATTERS_PERCENT &&
	    findings->account->kernel_ns >= FEW_SAMPLES * NS_PER_MS) {
		SCOPED_FREE char *remedy = rights_remedy(stream_facts(stream), 1);
		sheet_warn(summary,
			   "%.0f%% of the CPU time is in the kernel, which this user may not "
			   "sample; %s",
			   in_kernel, remedy);
	}
	if (truncated >= TRUNCATION_MATTERS_PERCENT && tally->samples >= FEW_SAMPLES &&
	    (!stream->begin || stream->begin->plan->stack_bytes))
		sheet_warn(summary,
			   "%.1f%% of the stacks do not reach their first frame; 'sonde report "
			   "top-down' "
			   "shows where they end, under [truncated]",
			   truncated);
}

static void warn_of_early_end(json_t *summary, const Pb__End *end)
{
	if (end->reason == PB__STOP_REASON__STOP_DATA_LIMIT)
		sheet_warn(summary,
			   "the collection stopped at its data limit; raise -data-limit, or "
			   "-knob sampling-interval, to cover more");
	if (end->reason == PB__STOP_REASON__STOP_CONTROLLER_LOST)
		sheet_warn(
			summary,
			"sampling stopped early, since the link was down or sonde was suspended; "
			"raise -reconnect-timeout, or use -detach, to cover more");
}

static void warn_of_program(json_t *summary, const struct findings *findings,
			    const struct ending *ending)
{
	SCOPED_FREE char *pids = ending_pids_text(ending);
	SCOPED_FREE char *named = str_format(ending->running_pids.len ? " (%s)" : "", pids);
	if (ending->running && ending->has_status && !ending->asked_signal)
		sheet_warn(
			summary,
			"%u of the program's processes%s outlived it, and ran on unsampled (on a "
			"remote target, their further output is discarded); make the program wait "
			"for them",
			ending->running, named);
	else if (ending->running && (ending->pending || !ending->is_known))
		sheet_warn(
			summary,
			"the program%s was left running; 'sonde command reconnect' waits for it, "
			"and 'sonde command stop -kill-after SECONDS' ends it",
			named);
	else if (ending->running)
		sheet_warn(summary,
			   "%s%s %s left running, as sonde was not asked to end %s; use 'kill' for "
			   "that",
			   ending->has_status ? "processes of the program" : "the program", named,
			   ending->has_status ? "were" : "was", ending->has_status ? "them" : "it");
	if (findings->receipt->dropped_output_bytes)
		sheet_warn(summary,
			   "%s bytes of the program's output were dropped, since no controller was "
			   "there and the spool was full; have the program write to a file",
			   text_count(findings->receipt->dropped_output_bytes).text);
}

void summary_warn(json_t *summary, const struct findings *findings, const struct ending *ending)
{
	warn_of_data(summary, findings);
	if (findings->stream->end)
		warn_of_early_end(summary, findings->stream->end);
	if (protection_matters(findings))
		warn_of_protection(summary, findings);
	if (!findings->stream->begin ||
	    findings->stream->begin->plan->sampler != PB__SAMPLER__SAMPLER_NONE) {
		warn_of_loss(summary, findings);
		warn_of_coverage(summary, findings);
	}
	SCOPED_FREE char *few = few_samples_of_summary(summary);
	if (few)
		sheet_warn(summary, "%s", few);
	warn_of_program(summary, findings, ending);
	const struct str_vec *lists[] = { &findings->receipt->notes, &findings->stream->warnings,
					  findings->notes };
	ARRAY_EACH(list, lists)
		VEC_EACH(note, *list)
			sheet_warn(summary, "%s", *note);
}
