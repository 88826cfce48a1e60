#include "host/base/text.h"
#include "host/finalize/summary.h"
#include "sonde/clock.h"

#define TRUNCATION_MATTERS_PERCENT 1.0
#define KERNEL_MATTERS_PERCENT 20.0
#define FEW_SAMPLES 20

PRINTF_LIKE(2, 3) static void warn(json_t *warnings, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	SCOPED_FREE char *text = str_vformat(format, args);
	va_end(args);
	json_array_append_new(warnings, json_text(text));
}

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

static void warn_of_data(json_t *warnings, const struct findings *findings)
{
	const struct stream *stream = findings->stream;
	if (findings->receipt->failure)
		warn(warnings, "the result is partial: %s", findings->receipt->failure);
	else if (!stream->end)
		warn(warnings, "the result is partial: its raw data has no end, because it was cut "
			       "short or is still being collected; what is there is reported");
	// A stream that was cut off ends in the middle of a frame.
	if (stream->missing_records || findings->tally->undecodable ||
	    (stream->damaged_bytes && stream->end))
		warn(warnings,
		     "the raw data is damaged: %s of it cannot be read, and %s samples are lost; "
		     "restore the result from a copy, if there is one",
		     text_bytes(stream->damaged_bytes).text,
		     text_count(findings->account->lost_samples).text);
}

static void warn_of_loss(json_t *warnings, const struct findings *findings)
{
	const Pb__Counters *counters = findings->stream->counters;
	const struct account *account = findings->account;
	if (!counters)
		return;
	if (counters->ring_lost)
		warn(warnings,
		     "%s samples (%.1f%%) were lost because the agent could not keep up; raise "
		     "-knob sampling-interval, or lower -knob stack-size",
		     text_count(counters->ring_lost).text,
		     percent(counters->ring_lost,
			     findings->tally->samples + account->lost_samples));
	if (counters->spool_lost)
		warn(warnings,
		     "%s samples were lost because the link was too slow and the target's spool "
		     "was full; give -target-tmp-dir a folder with room",
		     text_count(counters->spool_lost).text);
	if (counters->sideband_lost)
		warn(warnings,
		     "%s records about new tasks and mappings were lost, so short processes may "
		     "lack names; raise 'ulimit -l' on the target",
		     text_count(counters->sideband_lost).text);
	if (account->unsampled_ns <= 2 * account->lost_samples * findings->tally->period_ns)
		return;
	const char *cause = "the target's timer ran late, as on a busy hypervisor; a longer -knob "
			    "sampling-interval misses less";
	if (counters->throttles)
		cause = "the kernel throttled sampling; raise -knob sampling-interval, or "
			"kernel.perf_event_max_sample_rate";
	else if (counters->tasks * findings->stream->begin->plan->period_ns * 2 >=
		 account->unsampled_ns)
		cause = "each task ends with part of an interval unsampled, and there were many; "
			"lower -knob sampling-interval";
	warn(warnings,
	     "%.3f s of CPU time (%.0f%%) has no samples, and is shown as [not sampled]: %s",
	     ns_to_s(account->unsampled_ns), percent(account->unsampled_ns, account->total_ns),
	     cause);
}

static void warn_of_coverage(json_t *warnings, const struct findings *findings)
{
	const struct stream *stream = findings->stream;
	const struct tally *tally = findings->tally;
	double in_kernel = percent(findings->account->kernel_ns, findings->account->total_ns);
	double truncated = percent(tally->stacks[STACK_TRUNCATED], tally->samples);
	if (!tally->samples && !findings->account->lost_samples && stream->counters &&
	    stream->begin && stream->end)
		warn(warnings,
		     "no samples were taken: the program used only %.1f ms of CPU time, and a "
		     "sample is due every %g ms of it%s; "
		     "profile a longer run, or lower -knob sampling-interval",
		     ns_to_s(stream->counters->task_clock_ns) * 1000,
		     ns_to_s(stream->begin->plan->period_ns) * 1000,
		     stream->begin->plan->sample_kernel ? "" : " outside the kernel");
	if (in_kernel >= KERNEL_MATTERS_PERCENT &&
	    findings->account->kernel_ns >= FEW_SAMPLES * NS_PER_MS)
		warn(warnings,
		     "%.0f%% of the CPU time is in the kernel, which this user may not sample; "
		     "log in as root, or run 'sudo sysctl kernel.perf_event_paranoid=1' on the "
		     "target",
		     in_kernel);
	if (truncated >= TRUNCATION_MATTERS_PERCENT && tally->samples >= FEW_SAMPLES &&
	    (!stream->begin || stream->begin->plan->stack_bytes))
		warn(warnings,
		     "%.1f%% of the stacks do not reach their first frame; 'sonde report top-down' "
		     "shows where they end, under [truncated]",
		     truncated);
	if (stream->end && stream->end->left_running)
		warn(warnings,
		     "%u of the program's processes outlived it, and were left running unsampled; "
		     "make the program wait for them",
		     stream->end->left_running);
}

json_t *summary_warnings(const struct findings *findings)
{
	json_t *warnings = json_array();
	warn_of_data(warnings, findings);
	warn_of_loss(warnings, findings);
	warn_of_coverage(warnings, findings);
	const struct str_vec *lists[] = { &findings->receipt->notes, &findings->stream->warnings,
					  findings->notes };
	ARRAY_EACH(list, lists)
		VEC_EACH(note, *list)
			warn(warnings, "%s", *note);
	return warnings;
}
