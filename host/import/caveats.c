#include "host/import/caveats.h"

#include "host/base/text.h"

#define IDLE_MATTERS_PERCENT 5

#define WARN(warnings, ...) VEC_PUSH(warnings, str_format(__VA_ARGS__))

static char *source_shortfall(const struct reader *reader, const struct source *source)
{
	bool is_first = source == reader->sources.at;
	SCOPED_FREE char *name =
		is_first ? str_dup(reader->name)
			 : str_format("%s/data.%td", reader->name, source - reader->sources.at - 1);
	struct short_text at = text_count((is_first ? reader->data_start : 0) + source->passed);
	switch (source->end) {
	case SOURCE_CUT:
		return str_format("%s is cut short after %s bytes, and its whole records are kept; "
				  "copy it again, or check that perf had room to write it",
				  name, at.text);
	case SOURCE_DAMAGED:
		return str_format("%s is damaged after %s bytes, and the records before that are "
				  "kept; copy or record it again",
				  name, at.text);
	case SOURCE_UNREADABLE:
		return str_format("%s cannot be read beyond %s bytes (%s), and the records before "
				  "that are kept; copy it again",
				  name, at.text, strerror(source->failure));
	case SOURCE_MISSING:
		return str_format("%s is missing, with the samples of some CPUs; copy the whole "
				  "folder again",
				  name);
	default:
		return NULL;
	}
}

char *caveats_shortfall(const struct conversion *conversion)
{
	const struct reader *reader = &conversion->reader;
	if (processes_are_too_many(&conversion->processes))
		return str_format("%s has over a million threads or 8 million mappings at once, "
				  "and what follows is not read; record fewer processes",
				  reader->name);
	if (reader->is_unfinished)
		return str_format("%s was never finished, as when perf is killed or still runs, "
				  "and its whole records are kept; end perf with Ctrl-C or SIGTERM",
				  reader->name);
	VEC_EACH(source, &reader->sources) {
		char *shortfall = source_shortfall(reader, source);
		if (shortfall)
			return shortfall;
	}
	if (conversion->recording.has_too_many_events)
		return str_format("%s has more than the 1,024 events that sonde imports, and the "
				  "others are left out; record fewer",
				  reader->name);
	if (conversion->tally.malformed)
		return str_format("%s has malformed records (%s), which are left out; copy or "
				  "record it again",
				  reader->name, text_count(conversion->tally.malformed).text);
	return NULL;
}

uint64_t caveats_lost_samples(const struct record_tally *tally)
{
	return MAX(tally->overrun, tally->recounted) + tally->dropped;
}

static void warn_of_file(const struct conversion *conversion, struct str_vec *warnings)
{
	const struct record_tally *tally = &conversion->tally;
	SCOPED_BUF struct buf parts = { 0 };
	VEC_EACH(part, &conversion->reader.lacking)
		buf_format(&parts, "%s%s", parts.len ? ", " : "", *part);
	if (parts.len)
		WARN(warnings,
		     "optional sections of %s are damaged or cut off (%s), which costs no samples; "
		     "copy it again if names are missing",
		     conversion->reader.name, buf_text(&parts));
	if (tally->unknown)
		WARN(warnings,
		     "records of unknown types (%s) were passed over; a newer sonde may read them",
		     text_count(tally->unknown).text);
	if (tally->has_trace)
		WARN(warnings, "the file holds a hardware trace, which sonde does not decode; turn "
			       "it into samples with 'perf inject --itrace --strip'");
	if (tally->has_deferred_chains)
		WARN(warnings, "the user part of call chains was deferred, and sonde does not join "
			       "it; record without 'defer'");
	if (conversion->mapped.is_full)
		WARN(warnings, "more than 100,000 files were mapped, and the later ones are shown "
			       "as [unmapped]; record fewer processes");
}

static void warn_of_loss(const struct record_tally *tally, struct str_vec *warnings)
{
	if (tally->overrun || tally->recounted)
		WARN(warnings,
		     "perf lost %s records because it could not keep up, so shares may be off and "
		     "names missing; record with a larger -m, or a lower -F",
		     text_count(MAX(tally->overrun, tally->recounted)).text);
	if (tally->dropped)
		WARN(warnings,
		     "the CPU dropped %s samples of precise events; record fewer of those at once",
		     text_count(tally->dropped).text);
	if (tally->throttles)
		WARN(warnings,
		     "the kernel throttled sampling (pauses: %s), so totals are too low; record "
		     "with a lower -F, or raise kernel.perf_event_max_sample_rate",
		     text_count(tally->throttles).text);
}

// Each of several counts only its own kind of core, or its own mode.
static void warn_of_estimate(const struct recorded_events *events,
			     const struct recorded_event *timer, struct str_vec *warnings)
{
	SCOPED_BUF struct buf names = { 0 };
	SCOPED_BUF struct buf options = { 0 };
	size_t count = 0;
	VEC_EACH(event, &events->list) {
		if (!event->time || !event->has_hits)
			continue;
		buf_format(&names, "%s%s", count ? " and " : " of ", event->name);
		buf_put_text(&options, count++ ? " or -metric "
					       : "; for the exact counts, give reports -metric ");
		text_put_shell_word(&options, event->name);
	}
	WARN(warnings,
	     "CPU time is an estimate, derived from the times of the samples%s at %s Hz%s%s",
	     buf_text(&names), text_count(timer->frequency).text, buf_text(&options),
	     count > 1 ? ", each of which has only its part of the run" : "");
}

static void warn_of_meaning(const struct conversion *conversion, struct str_vec *warnings)
{
	const struct recorded_events *events = &conversion->recording.events;
	const struct recorded_event *timer = recorded_events_timer(events);
	const struct weights *weights = &conversion->weights;
	if (!conversion->tally.samples) {
		SCOPED_FREE char *shortfall = caveats_shortfall(conversion); // has its own remedy
		if (!shortfall)
			WARN(warnings, "%s holds no samples; record a longer run, or another event",
			     conversion->reader.name);
		return;
	}
	if (!timer)
		WARN(warnings, "the recorded events say nothing of time, so reports give their "
			       "counts; for CPU time, record cpu-clock too");
	else if (timer->time == EVENT_TIME_DERIVED && timer->samples)
		warn_of_estimate(events, timer, warnings);
	if (weights->idle_ns > weights->total_ns / 100 * IDLE_MATTERS_PERCENT)
		WARN(warnings,
		     "%.0f%% of the CPU time is that of idle CPUs; to leave it out, give reports "
		     "-filter 'process!=swapper'",
		     100.0 * (double)weights->idle_ns / (double)weights->total_ns);
	VEC_EACH(event, &events->list) {
		if (conversion->frames.is_stand_in && event->samples &&
		    event->sample_type & PERF_SAMPLE_STACK_USER) {
			WARN(warnings, "sonde cannot unwind this architecture's stack copies; "
				       "record with --call-graph fp");
			break;
		}
	}
}

void caveats_list(const struct conversion *conversion, struct str_vec *warnings)
{
	warn_of_file(conversion, warnings);
	warn_of_loss(&conversion->tally, warnings);
	warn_of_meaning(conversion, warnings);
}
